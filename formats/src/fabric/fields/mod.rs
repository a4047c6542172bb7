//! Every field in a place that bears on placement is read, warned of, or known to have no bearing.
//!
//! docs/fabric-fields.md shows these tables to users.

pub(super) mod applications;
pub(super) mod bearing;
pub(super) mod clusters;
pub(super) mod replies;
pub(super) mod settings;

use super::item::{Data, Item};
use super::warnings::Warnings;
use bearing::Bearing;

/// The fields that are read each time they occur.
const REPEATED: [&str; 3] = ["ServiceManifestImport", "ResourceGovernancePolicy", "Partition"];

/// The fields of one kind of thing, in every format that has it. Names are parted by spaces.
pub(super) struct Fields {
    /// What messages call the thing.
    owner: &'static str,
    read: &'static str,
    /// A name, the value at which it changes nothing if it has one, and what happens instead.
    unmodelled: &'static [(&'static str, &'static str, &'static str)],
    /// Those without a bearing on placement. `*Timeout` stands for every name that holds `Timeout`.
    idle: &'static str,
}

impl Fields {
    fn bearing(&self, key: &str) -> Bearing {
        let is_key = |name: &str| name.eq_ignore_ascii_case(key);
        let lower = key.to_lowercase();
        let is_remark = key.starts_with(['$', '_', '/', '#']) || ["comment", "comments", "metadata"].contains(&&*lower);
        if self.read.split_whitespace().any(is_key) {
            return Bearing::Read;
        } else if let Some(index) = self.unmodelled.iter().position(|field| is_key(field.0)) {
            return Bearing::Unmodelled(index);
        } else if is_remark || self.idle.split_whitespace().any(is_key) {
            return Bearing::Idle;
        }
        let meant = near_miss(key, self.read.split_whitespace());
        let mut parts = self.idle.split_whitespace().filter_map(|name| name.strip_prefix('*'));
        match meant.is_none() && parts.any(|part| lower.contains(&part.to_lowercase())) {
            true => Bearing::Idle,
            false => Bearing::Unknown { meant },
        }
    }

    /// Warns of each member of `item` that may bear on placement and is not read.
    pub(super) fn check(&self, item: &Item, warnings: &mut Warnings) {
        self.check_all(item.members(), warnings);
    }

    pub(super) fn check_all(&self, members: &[Item], warnings: &mut Warnings) {
        let mut bearings = warnings.bearings.0.remove(self.owner).unwrap_or_default();
        let mut read: Vec<&Item> = Vec::new();
        let unwrapped = members.iter().flat_map(|member| match member.is("additionalProperties") {
            true => member.members(),
            false => std::slice::from_ref(member),
        });
        for member in unwrapped.filter(|member| !member.is_empty()) {
            let key = &member.key;
            let known = bearings.get(key).copied();
            match known.unwrap_or_else(|| *bearings.entry(key.clone()).or_insert(self.bearing(key))) {
                Bearing::Read => match read.iter().find(|first| first.is(key)) {
                    None => read.push(member),
                    Some(first) if member.spelling().is_some() && member.spelling() == first.spelling() => {}
                    Some(_) if REPEATED.iter().any(|name| member.is(name)) => {}
                    Some(_) => warnings.at(member, format!("`{key}` is given twice; only the first is read")),
                },
                Bearing::Unmodelled(index) => {
                    let (name, harmless, instead) = self.unmodelled[index];
                    if !has_value(member, harmless) {
                        warnings.at(member, format!("`{name}` is not modelled; {instead}"));
                    }
                }
                Bearing::Idle => {}
                Bearing::Unknown { meant: Some(meant) } => {
                    warnings.at(member, format!("`{key}` is ignored; did you mean `{meant}`?"));
                }
                Bearing::Unknown { meant: None } => {
                    warnings
                        .at(member, format!("`{key}` is ignored, since Quorate does not know it for {}", self.owner));
                }
            }
        }
        warnings.bearings.0.insert(self.owner, bearings);
    }
}

/// The one of `known` that `name` misses by a letter, or by two if it is long.
pub(super) fn near_miss<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let most = if name.len() > 5 { 2 } else { 1 };
    let distances = (known.into_iter().filter(|key| key.len().abs_diff(name.len()) <= most))
        .map(|key| (strsim::osa_distance(&key.to_lowercase(), &name.to_lowercase()), key));
    distances.min().filter(|(distance, _)| (1..=most).contains(distance)).map(|(_, key)| key)
}

/// Whether `item` is `value`, however it is spelt. A group of fields has the value 0 if all of them do.
fn has_value(item: &Item, value: &str) -> bool {
    match (&item.data, value.parse::<bool>(), value.parse::<f64>()) {
        (Data::Object(members) | Data::Element { members, .. }, ..) => {
            value == "0" && members.iter().all(|member| member.is_empty() || has_value(member, "false"))
        }
        (_, Ok(flag), _) => item.optional_value() == Some(flag),
        (_, _, Ok(number)) => item.optional_value() == Some(number),
        _ => item.optional_value::<&str>().is_some_and(|text| text.eq_ignore_ascii_case(value)),
    }
}
