//! A service's partitions before they run, with the ids by which a script can find them in the cluster.
//!
//! A named partition's id is its name. Any other's is its position in the order of the keys.

use quorate_models::Name;
use quorate_models::description::{Partition, Partitions};
use rustc_hash::FxHashSet;

use crate::fabric::Result;
use crate::fabric::fields::applications as fields;
use crate::fabric::item::Item;
use crate::fabric::warnings::Warnings;

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Singleton,
    Range,
    Named,
}

const ELEMENTS: [(&str, Scheme); 3] = [
    ("UniformInt64Partition", Scheme::Range),
    ("NamedPartition", Scheme::Named),
    ("SingletonPartition", Scheme::Singleton),
];
const WORDS: [(&str, Scheme); 3] =
    [("Singleton", Scheme::Singleton), ("UniformInt64Range", Scheme::Range), ("Named", Scheme::Named)];

/// The kind of scheme, and where it is written.
fn scheme(definition: &Item) -> Result<(Scheme, &Item)> {
    let Some(written) = definition.get("PartitionDescription") else {
        let element = ELEMENTS.iter().find_map(|&(tag, scheme)| Some((scheme, definition.written(tag)?)));
        return Ok(element.unwrap_or((Scheme::Singleton, definition)));
    };
    let scheme = match written.get("PartitionScheme") {
        Some(word) => word.choose(&WORDS)?,
        None if written.has("Names") => Scheme::Named,
        None if written.has("Count") => Scheme::Range,
        None => Scheme::Singleton,
    };
    Ok((scheme, written))
}

/// Whether the partitions are named 0, 1, … in some order, as scaling by partitions needs.
pub(super) fn is_numbered(definition: &Item, partitions: &Partitions) -> Result<bool> {
    let is_number = |partition: &Partition| partition.id.parse().is_ok_and(|number: u64| number < partitions.count());
    Ok(scheme(definition)?.0 == Scheme::Named && partitions.listed().iter().all(is_number))
}

pub(super) fn read(service: &str, definition: &Item, warnings: &mut Warnings) -> Result<Partitions> {
    let (scheme, written) = scheme(definition)?;
    if !std::ptr::eq(written, definition) {
        fields::PARTITIONING.check(written, warnings);
    }
    let mut reject = |why: &str| warnings.rejected(written, service, why);
    if ELEMENTS.iter().filter(|(tag, _)| definition.written(tag).is_some()).count() > 1 {
        reject("it has more than one partition scheme; only this one is read");
    }
    let stated = written.any(&["PartitionCount", "Count"]).map(Item::read::<u32>).transpose()?.map(u64::from);
    let partitions = match scheme {
        Scheme::Singleton => Partitions::Count(1),
        Scheme::Range => {
            let key = if written.is("PartitionDescription") { "Count" } else { "PartitionCount" };
            let count = stated.map_or_else(|| written.required::<u32>(key).map(u64::from), Ok)?;
            // The keys have no bearing of their own, so one that cannot be had is no error.
            let [low, high] =
                ["LowKey", "HighKey"].map(|key| written.get(key)?.optional_value::<i64>().map(i128::from));
            if low.zip(high).is_some_and(|(low, high)| high - low + 1 < count.into()) {
                reject("it has fewer keys from `LowKey` to `HighKey` than partitions");
            }
            Partitions::Count(count)
        }
        Scheme::Named => named(written, &mut reject)?,
    };
    match partitions.count() {
        0 => return Err(written.error("a service has at least one partition")),
        count if stated.is_some_and(|stated| stated != count && stated > 0) => {
            warnings
                .at(written, format!("the count of partitions of `{service}` is ignored; its scheme gives {count}"));
        }
        _ => {}
    }
    Ok(partitions)
}

fn named(written: &Item, reject: &mut impl FnMut(&str)) -> Result<Partitions> {
    let mut names = written.names("Names")?;
    for partition in written.all("Partition") {
        names.push(partition.required("Name")?);
    }
    let (given, mut seen) = (names.len(), FxHashSet::default());
    names.retain(|name| seen.insert(name.clone()));
    if names.len() < given {
        reject("two of its partitions have one name; only the first is kept");
    }
    if names.iter().enumerate().all(|(index, name)| **name == index.to_string()) {
        return Ok(Partitions::Count(names.len() as u64));
    }
    let partition = |name: &Name| Partition { id: name.as_str().into(), ..Partition::default() };
    Ok(Partitions::List(names.iter().map(partition).collect()))
}
