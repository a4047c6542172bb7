//! Reported loads and move costs.
//!
//! A partition's reply has one list for all of its secondaries or instances, which holds whatever any of them reported
//! last. Only a replica's own reply has its own load.

use quorate_models::description::{Amounts, Kind, MoveCost, Partition, Service};

use super::replicas::Member;
use crate::fabric::item::Item;
use crate::fabric::service::{self, MOVE_COSTS};
use crate::fabric::warnings::Warnings;
use crate::fabric::{Result, governance};

pub(super) const PRIMARY_REPORTS: &str = "PrimaryLoadMetricReports";
const SECONDARY_REPORTS: &str = "SecondaryLoadMetricReports";
const AUXILIARY_REPORTS: &str = "AuxiliaryLoadMetricReports";
/// A replica reports its move cost as the load of this metric.
const MOVE_COST: &str = "_MoveCost_";

/// The list in a replica's own reply.
pub(super) fn of_replica(reply: &Item) -> Option<&Item> {
    reply.any(&["ReportedLoad", "LoadMetricReports"])
}

/// Whether replicas decide the load of `metric`. That of the others is fixed, or comes from a manifest.
fn is_reportable(metric: &str) -> bool {
    !service::is_built_in(metric) && !governance::METRICS.contains(&governance::metric_name(metric))
}

/// Whether any replica of the partition has reported anything. Until one does, the cluster lists undated defaults.
pub(super) fn has_reports(reply: &Item) -> Result<bool> {
    for key in [PRIMARY_REPORTS, SECONDARY_REPORTS, AUXILIARY_REPORTS] {
        for report in reply.list(key)? {
            let date: &str = report.or_default("LastReportedUtc")?;
            if is_reportable(report.required("Name")?) && !date.starts_with("0001-") && !date.starts_with("1601-") {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// What is known of one replica, or of any in one role.
#[derive(Clone)]
struct Reported {
    load: Amounts,
    /// The position of its move cost among the levels.
    level: Option<usize>,
}

impl Reported {
    /// This with the values in `list`. As in the cluster, a metric that the service does not declare is ignored.
    fn with(mut self, list: &[Item]) -> Result<Self> {
        for report in list {
            let name: &str = report.required("Name")?;
            let Some(value) = report.any(&["Value", "CurrentValue"]) else { continue };
            if name == MOVE_COST {
                let level = Some(value.read::<u32>()? as usize).filter(|&level| level < MOVE_COSTS.len());
                self.level = Some(level.ok_or_else(|| value.mismatch("a move cost from 0 to 4"))?);
            } else if self.load.get(name).is_some() && is_reportable(name) {
                self.load.insert(name, value.read::<u32>()?.into());
            }
        }
        Ok(self)
    }
}

/// The load replies of one partition.
pub(super) struct Reports<'a> {
    pub(super) shared: Option<&'a Item>,
    /// Each member's own. `None` in a cluster that gives all secondaries the load that was reported last.
    pub(super) own: Option<Vec<Option<&'a Item>>>,
}

impl Reports<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.shared.is_none() && self.own.iter().flatten().all(Option::is_none)
    }

    /// Gives `partition` its replicas, loads and move cost. A new replica gets the mean of the others' loads.
    pub(super) fn fill_in(
        &self,
        partition: &mut Partition,
        members: Vec<Member>,
        service: &Service,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let list = |key| self.shared.map_or(Ok(&[][..]), |reply| reply.list(key));
        let is_stateful = service.kind == Kind::Stateful;
        let default = Reported { load: service.load.clone().unwrap_or_default(), level: None };
        let as_primary = Reported { load: service.primary_load.as_ref().unwrap_or(&default.load).clone(), level: None };
        let mut primary = as_primary.clone().with(list(PRIMARY_REPORTS)?)?;
        // An instance's load is in the primary's list, and a lone replica's successor will be a primary too.
        let mut shared = default.clone().with(list(SECONDARY_REPORTS)?)?;
        if !is_stateful || service.target == 1 {
            shared = shared.with(list(PRIMARY_REPORTS)?)?;
        }
        let (mut others, mut unasked) = (Vec::with_capacity(members.len()), 0);
        for (index, member) in members.iter().enumerate().filter(|(_, member)| member.runs) {
            let own = self.own.as_ref().and_then(|own| of_replica(own[index]?)).map(Item::read).transpose()?;
            match own {
                Some(own) if member.replica.primary => primary = as_primary.clone().with(own)?,
                Some(own) => others.push((index, default.clone().with(own)?)),
                None if member.replica.primary => {}
                None => {
                    unasked += 1;
                    let for_role = if member.is_auxiliary { list(AUXILIARY_REPORTS)? } else { &[] };
                    others.push((index, shared.clone().with(for_role)?));
                }
            }
        }
        if let Some(reply) = self.shared.filter(|_| unasked > 0 && others.len() > 1 && self.own.is_some())
            && service.load.is_some()
            && has_reports(reply)?
        {
            let message =
                "no reply gives each replica's own load, so those of a partition share the one that was reported last";
            warnings.at(reply, message);
        }
        let full = others.iter().filter(|(index, _)| !members[*index].is_auxiliary).map(|(_, own)| &own.load);
        let load = mean(full).unwrap_or(shared.load);
        let levels =
            others.iter().map(|(_, own)| own.level).chain((is_stateful || others.is_empty()).then_some(primary.level));
        let levels = levels.chain((others.is_empty() && service.target != 1).then_some(shared.level));
        // The partition gets the highest move cost that is reported, and a replica that differs gets its own.
        let usual = service.move_cost.unwrap_or(MoveCost::Low);
        let cost_at = |level: Option<usize>| level.map_or(usual, |level| MOVE_COSTS[level].1);
        let highest = cost_at(levels.max().flatten());
        partition.move_cost = (highest != usual).then_some(highest);
        let leader = members.iter().position(|member| member.runs && member.replica.primary);
        partition.replicas = members.into_iter().map(|member| member.replica).collect();
        let levels = others.iter().map(|(index, own)| (*index, own.level));
        for (index, level) in levels.chain(leader.map(|index| (index, primary.level))) {
            partition.replicas[index].move_cost = Some(cost_at(level)).filter(|&cost| cost != highest);
        }
        others.retain(|(_, own)| own.load != load);
        // Without a load of its own, the primary's role would carry that of whichever replica takes it.
        let is_implied = service.primary_load.as_ref().or(others.is_empty().then_some(&load)) == Some(&primary.load);
        partition.primary_load = (is_stateful && !is_implied).then_some(primary.load);
        partition.load = (load != default.load).then_some(load);
        others.into_iter().for_each(|(index, own)| partition.replicas[index].load = Some(own.load));
        Ok(())
    }
}

/// The mean of `loads`, rounded up. They all list the service's metrics, in its order.
fn mean<'a>(mut loads: impl Iterator<Item = &'a Amounts>) -> Option<Amounts> {
    let (mut sum, mut count) = (loads.next()?.clone(), 1);
    for load in loads {
        sum.0.iter_mut().zip(&load.0).for_each(|(sum, (_, amount))| sum.1 += amount);
        count += 1;
    }
    sum.0.iter_mut().for_each(|(_, amount)| *amount = amount.div_ceil(count));
    Some(sum)
}
