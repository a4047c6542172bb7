//! A multi-cluster configuration, and the one rule by which it spreads.

use jiff::Timestamp;
use quorate_models::Name;

/// The joined clusters as of one injection. Two are equal only if their ids are in the same order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration {
    /// The ids of the joined clusters.
    pub clusters: Vec<Name>,
    /// When it was injected.
    pub timestamp: Timestamp,
    /// The operator's remark.
    pub comment: String,
}

impl Configuration {
    /// What the holder of `own` keeps on hearing of `incoming`: that, whole, if it is strictly newer.
    pub fn merge<'a>(own: Option<&'a Self>, incoming: Option<&'a Self>) -> Option<&'a Self> {
        let stamp = |held: Option<&Self>| held.map(|configuration| configuration.timestamp);
        if stamp(incoming) > stamp(own) { incoming } else { own }
    }
}

/// A cluster id that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the cluster id `{id}` {fault}")]
pub struct InvalidId {
    /// The id.
    pub id: Name,
    /// What is wrong with it.
    pub fault: IdFault,
}

/// What is wrong with a cluster id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdFault {
    /// It has no characters.
    #[error("is empty")]
    Empty,
    /// It holds a character that the gossip table gives a meaning.
    #[error(r"holds one of , / \ # ?")]
    Reserved,
    /// It holds a control character.
    #[error("holds a control character")]
    Control,
    /// It begins or ends with a space.
    #[error("begins or ends with a space, which would be part of it")]
    Padded,
    /// It is listed twice.
    #[error("is listed twice")]
    Repeated,
}

/// Refuses ids that the gossip table cannot hold, or that Orleans would take for others than were meant.
pub fn check_ids(ids: &[Name]) -> Result<(), InvalidId> {
    let mut seen = rustc_hash::FxHashSet::default();
    for id in ids {
        let fault = match id.as_str() {
            "" => IdFault::Empty,
            text if text.contains([',', '/', '\\', '#', '?']) => IdFault::Reserved,
            text if text.contains(char::is_control) => IdFault::Control,
            text if text.trim() != text => IdFault::Padded,
            _ if !seen.insert(id) => IdFault::Repeated,
            _ => continue,
        };
        return Err(InvalidId { id: id.clone(), fault });
    }
    Ok(())
}

/// The ids of `list` that are not in `others`.
pub(super) fn without(list: &[Name], others: &[Name]) -> Vec<Name> {
    let mut seen: rustc_hash::FxHashSet<_> = others.iter().collect();
    list.iter().filter(|id| seen.insert(id)).cloned().collect()
}
