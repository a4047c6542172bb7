//! The values of an application's parameters, and where they go.

use rustc_hash::FxHashMap;

use crate::fabric::Result;
use crate::fabric::item::{Data, Item};
use crate::fabric::warnings::Warnings;

/// Parameter values by lower-case name.
pub(super) type Parameters = FxHashMap<String, Item>;

/// The parameters that `files` declare, with their defaults.
pub(super) fn declared(files: &[&Item], warnings: &mut Warnings) -> Result<Parameters> {
    let mut values = Parameters::default();
    for file in files {
        for value in file.pairs("Parameters")? {
            let first = values.insert(value.key.to_lowercase(), value.clone());
            if first.is_some_and(|first| std::sync::Arc::ptr_eq(&first.source, &value.source)) {
                warnings.rejected(&value, &value.key, "the parameter is declared twice; this default is used");
            }
        }
    }
    Ok(values)
}

/// Gives each value in `files` to the first of `scopes` that declares it.
pub(super) fn assign(files: &[&Item], mut scopes: [&mut Parameters; 2], warnings: &mut Warnings) -> Result<()> {
    for file in files {
        for value in file.pairs("Parameters")? {
            match scopes.iter_mut().find_map(|scope| scope.get_mut(&value.key.to_lowercase())) {
                Some(declared) => *declared = value,
                None => {
                    warnings.at(&value, format!("the manifest declares no parameter `{}`, so it is ignored", value.key))
                }
            }
        }
    }
    Ok(())
}

/// Replaces each `[Name]` with its parameter, which keeps its own place for messages.
pub(super) fn substitute(item: &Item, parameters: &Parameters) -> Item {
    match &item.data {
        Data::Element { members, attributes } => {
            let members = members.iter().map(|member| substitute(member, parameters)).collect();
            item.with(Data::Element { members, attributes: *attributes })
        }
        Data::Text(text) => match text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(name) => match parameters.get(&name.trim().to_lowercase()) {
                Some(value) => value.named(&item.key),
                None => item.with(Data::Unknown(format!("the parameter `{name}` is not declared").into())),
            },
            None => item.clone(),
        },
        _ => item.clone(),
    }
}
