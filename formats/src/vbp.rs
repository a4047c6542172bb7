//! Vector bin packing instances (`.vbp`).
//!
//! The file is a list of whole numbers: the dimensions, a bin's capacity in each, the kinds of item,
//! and for each kind its size in each dimension and how many there are.

use quorate_models::Description;
use quorate_models::description::{DomainRule, Node, NodeType, Partitions, Service, Settings};
use quorate_models::limits::{MAX_METRICS, MAX_NODES};

use crate::numbers::Numbers;
use crate::{Diagnostic, Source};

const BIN: &str = "Bin";

/// Reads an instance as a problem for `--minimize nodes`, with as many nodes as items.
pub fn read(source: &Source) -> Result<Description, Diagnostic> {
    let mut numbers = Numbers::new(source);
    let dimensions = numbers.take("the number of dimensions", MAX_METRICS as u64)? as usize;
    let capacities = numbers.take_amounts("a capacity", dimensions)?;
    let mut services = Vec::new();
    let mut items = 0;
    for kind in 0..numbers.take("the number of item kinds", MAX_NODES as u64)? {
        let load = Some(numbers.take_amounts("an item's size", dimensions)?);
        let count = numbers.take("an item's count", MAX_NODES as u64)?;
        items += count;
        if items > MAX_NODES as u64 {
            return Err(Diagnostic::in_file(&source.path, format!("there are more than {MAX_NODES} items")));
        }
        if count > 0 {
            let (name, partitions) = (format!("i{kind}").into(), Partitions::Count(count));
            services.push(Service { name, target: 1, load, partitions, ..Service::default() });
        }
    }
    let help = "check the number of item kinds, which follows the capacities";
    numbers.finish("its last item").map_err(|error| error.help(help))?;
    let bin = |index| Node { name: format!("b{index}").into(), node_type: Some(BIN.into()), ..Node::default() };
    Ok(Description {
        settings: Settings { domain_rule: Some(DomainRule::None), ..Settings::default() },
        node_types: vec![NodeType { name: BIN.into(), capacities, ..NodeType::default() }],
        nodes: (0..items).map(bin).collect(),
        services,
        ..Description::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Description, String> {
        read(&Source::new("a.vbp", text)).map_err(|error| error.to_string())
    }

    #[test]
    fn items_become_partitions_and_each_gets_a_bin() {
        let description = read_text("2\r\n10 20\r\n3\r\n4 5 2\r\n1 1 0\r\n6\t7 1\r\n").unwrap();
        assert_eq!(description.nodes.len(), 3);
        assert_eq!(description.node_types[0].capacities.get("R1"), Some(&20));
        let [first, last] = &description.services[..] else { panic!("a kind without items is left out") };
        assert_eq!((first.partitions.count(), last.load.as_ref().unwrap().get("R0")), (2, Some(&6)));
    }

    #[test]
    fn errors_give_the_place_and_the_cause() {
        for (text, expected) in [
            ("1\n10\n2\n4 1\n", "a.vbp:4:4: the file ends where an item's size should be"),
            ("1\n10\n1\n-4 1\n", "a.vbp:4:1: an item's size must be a whole number"),
            ("1\n10\n1\n4 1\n5 1\n", "a.vbp:5:1: the file goes on"),
            ("1 10 2 4 60000 4 60000", "a.vbp: there are more than 100000 items"),
            ("99999999999", "a.vbp:1:1: the number of dimensions"),
        ] {
            let error = read_text(text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
