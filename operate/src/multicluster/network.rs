//! The channel, the silos and what each has seen.

use std::collections::BTreeMap;

use jiff::Timestamp;
use quorate_models::Name;

use super::configuration::without;
use super::{Configuration, InvalidId, check_ids};

/// A running node of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Silo {
    /// Its name.
    pub name: Name,
    /// Its cluster's id.
    pub cluster: Name,
    /// The configuration that it holds.
    pub seen: Option<Configuration>,
}

/// All that is known of a multi-cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    /// The gossip channel's record.
    pub channel: Option<Configuration>,
    /// A configuration that is known from elsewhere, such as a problem file.
    pub recorded: Option<Configuration>,
    /// The clusters that are joined while there is no configuration.
    pub default: Option<Vec<Name>>,
    /// The silos.
    pub silos: Vec<Silo>,
    /// Further clusters that exist, whether or not they have a silo.
    pub known: Vec<Name>,
}

/// The state of one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    /// Its id.
    pub id: Name,
    /// Whether the configuration in force lists it.
    pub joined: bool,
    /// Its silos; with any, it is active.
    pub silos: usize,
    /// Those that do not hold the configuration in force.
    pub lagging: usize,
}

/// Why a configuration may not be injected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InjectError {
    /// An id cannot be used.
    #[error(transparent)]
    InvalidId(#[from] InvalidId),
    /// It adds these clusters and removes those.
    #[error("one change may add clusters or remove them, and this one does both")]
    AddsAndRemoves(Vec<Name>, Vec<Name>),
    /// Its timestamp is not after this one, of the configuration in force.
    #[error("the timestamp is not newer than that of the configuration in force, {0}")]
    NotNewer(Timestamp),
    /// These silos lag.
    #[error("the last change has not reached every silo")]
    Lagging(Vec<Name>),
}

impl Network {
    /// Every copy of a configuration, the channel's first: in a tie, the first holder keeps its own.
    fn copies(&self) -> impl Iterator<Item = &Configuration> {
        self.channel.iter().chain(self.silos.iter().flat_map(|silo| &silo.seen)).chain(&self.recorded)
    }

    /// The configuration on which gossip converges, or none while it is null everywhere.
    pub fn in_force(&self) -> Option<&Configuration> {
        self.copies().map(Some).fold(None, Configuration::merge)
    }

    /// The ids of the joined clusters.
    pub fn joined(&self) -> &[Name] {
        self.in_force()
            .map(|configuration| &configuration.clusters)
            .or(self.default.as_ref())
            .map_or(&[], Vec::as_slice)
    }

    /// The silos that do not hold the configuration in force.
    pub fn lagging(&self) -> impl Iterator<Item = &Silo> {
        let in_force = self.in_force();
        self.silos.iter().filter(move |silo| silo.seen.as_ref() != in_force)
    }

    /// Other configurations with the timestamp of the one in force. Their holders will never give them up.
    pub fn rivals(&self) -> Vec<&Configuration> {
        let Some(in_force) = self.in_force() else { return Vec::new() };
        let mut rivals: Vec<_> =
            self.copies().filter(|&copy| copy.timestamp == in_force.timestamp && copy != in_force).collect();
        rivals.sort_by_key(|&rival| (&rival.clusters, &rival.comment));
        rivals.dedup();
        rivals
    }

    /// Every cluster that is joined, active or known, by id.
    pub fn clusters(&self) -> Vec<Cluster> {
        let ids = self.joined().iter().chain(&self.known).chain(self.silos.iter().map(|silo| &silo.cluster));
        let mut clusters: BTreeMap<_, _> =
            ids.map(|id| (id, Cluster { id: id.clone(), ..Cluster::default() })).collect();
        let mut change = |id, change: fn(&mut Cluster)| clusters.get_mut(id).map_or((), change);
        self.joined().iter().for_each(|id| change(id, |cluster| cluster.joined = true));
        self.silos.iter().for_each(|silo| change(&silo.cluster, |cluster| cluster.silos += 1));
        self.lagging().for_each(|silo| change(&silo.cluster, |cluster| cluster.lagging += 1));
        clusters.into_values().collect()
    }

    /// Whether `next` may be injected now.
    pub fn admit(&self, next: &Configuration, despite_lag: bool) -> Result<(), InjectError> {
        check_ids(&next.clusters)?;
        let (added, removed) = (without(&next.clusters, self.joined()), without(self.joined(), &next.clusters));
        if !added.is_empty() && !removed.is_empty() {
            return Err(InjectError::AddsAndRemoves(added, removed));
        }
        if let Some(current) = self.in_force().filter(|current| current.timestamp >= next.timestamp) {
            return Err(InjectError::NotNewer(current.timestamp));
        }
        let lagging: Vec<_> = self.lagging().map(|silo| silo.name.clone()).collect();
        if despite_lag || lagging.is_empty() { Ok(()) } else { Err(InjectError::Lagging(lagging)) }
    }
}
