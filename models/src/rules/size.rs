//! Rules `size`, `single-instance`, `minimum` and `all-or-nothing`: how many replicas a partition may have.

use crate::description::{self, Kind};
use crate::validation::Result;
use crate::violation::Facts;
use crate::{Finding, PartitionId, Problem, Rule, Violation, limits};

/// How many replicas each partition of a service should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// This many.
    Count(u32),
    /// One on each eligible node.
    EveryNode,
}

/// Validates the target and the minimum of a service.
pub(crate) fn build_target(written: &description::Service) -> Result<Target> {
    let refuse = |key: &str, message: String| Err(Finding::new(message).under(key));
    match u32::try_from(written.target) {
        _ if written.single_instance && written.target != 1 => {
            refuse("target", "a single-instance service has a target of 1".into())
        }
        _ if written.target == -1 && written.kind == Kind::Stateless => Ok(Target::EveryNode),
        Ok(count @ 1..=limits::MAX_TARGET) => match written.minimum {
            Some(minimum) if minimum > count => {
                refuse("minimum", format!("the minimum of {minimum} is above the target of {count}"))
            }
            _ => Ok(Target::Count(count)),
        },
        _ => refuse(
            "target",
            format!(
                "a target runs from 1 to {}, or is -1 for a stateless service; this is {}",
                limits::MAX_TARGET,
                written.target
            ),
        ),
    }
}

impl Problem {
    /// The fewest replicas that `partition` may have if it has any.
    #[inline]
    pub fn least_count(&self, partition: PartitionId) -> u32 {
        let (own, service) = (&self.partitions[partition], self.service_of(partition));
        if service.all_or_nothing && own.running.is_empty() {
            return own.wanted;
        }
        own.kept.max(self.minimum_of(partition)).max(1)
    }

    /// The limit of rule `minimum` for `partition`.
    #[inline]
    pub fn minimum_of(&self, partition: PartitionId) -> u32 {
        let allowed = self.partitions[partition].allowance.as_ref().and_then(|allowance| allowance.minimum);
        self.service_of(partition).minimum.min(allowed.unwrap_or(u32::MAX))
    }

    /// Every number of replicas that `partition` may have, highest first. Domain rules may exclude some.
    pub fn counts(&self, partition: PartitionId) -> impl Iterator<Item = u32> + use<> {
        self.counts_up_to(partition, u32::MAX)
    }

    /// The [`Problem::counts`] that are at most `most`. A target may be far above what the nodes can hold.
    pub fn counts_up_to(&self, partition: PartitionId, most: u32) -> impl Iterator<Item = u32> + use<> {
        let own = &self.partitions[partition];
        (self.least_count(partition)..=own.wanted.min(most)).rev().chain((own.kept == 0).then_some(0))
    }
}

/// Judges `count` as the number of replicas of partition `id`.
pub(crate) fn check(problem: &Problem, id: PartitionId, count: u64, report: &mut impl FnMut(Violation)) {
    let (partition, service) = (&problem.partitions[id], problem.service_of(id));
    let (wanted, minimum) = (u64::from(partition.wanted), u64::from(problem.minimum_of(id)));
    // With `target: -1`, an instance too many is one that breaks `eligibility` or `one-per-node`.
    if count > wanted && service.target != Target::EveryNode {
        let rule = if service.single_instance { Rule::SingleInstance } else { Rule::Size };
        report(Violation::new(rule).amounts(count, wanted));
    }
    if count > 0 && count < minimum {
        report(Violation::new(Rule::Minimum).amounts(count, minimum));
    }
    if count > 0 && count < wanted && service.all_or_nothing && partition.running.is_empty() {
        report(Violation::new(Rule::AllOrNothing).amounts(count, wanted));
    }
}

pub(super) fn describe_size(Facts { partition, found, limit, .. }: &Facts) -> String {
    format!("{partition} has {found} replicas; its target is {limit}")
}

pub(super) fn describe_single_instance(Facts { partition, found, .. }: &Facts) -> String {
    format!("{partition} is single-instance and has {found} activations")
}

pub(super) fn describe_minimum(Facts { partition, found, limit, .. }: &Facts) -> String {
    format!("{partition} has {found} replicas; its minimum is {limit}")
}

pub(super) fn describe_all_or_nothing(Facts { partition, found, limit, .. }: &Facts) -> String {
    format!("{partition} gets {found} of {limit} replicas, and asks for all or none")
}
