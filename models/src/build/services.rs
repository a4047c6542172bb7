//! Services: the rules that each one's partitions keep by themselves. Couplings are added afterwards.

use super::Selector;
use super::pools::{self, Directives, Resolved};
use crate::description::{self, Kind, PolicyKind};
use crate::rules::quota::QuotaBuilder;
use crate::rules::size::build_target;
use crate::rules::spread::{Grid, choose_rules};
use crate::validation::{Names, Result};
use crate::{Description, Finding, Problem, Service, Spread, SpreadRule, Target};

pub(super) fn build(description: &Description, node_names: &Names, problem: &mut Problem) -> Result<()> {
    let mut warnings = Vec::new();
    let (pools, rules) = pools::build(problem, node_names, &mut warnings)?;
    problem.parts.pools = pools;
    problem.parts.services.reserve_exact(rules.len());
    let (grid, mut quotas) = (Grid::new(problem), QuotaBuilder::new(Selector::new(description)));
    for (index, (written, rule)) in description.services.iter().zip(rules).enumerate() {
        let service = service(written, rule, &grid, &mut quotas, problem)
            .map_err(|finding| finding.in_item("services", index))?;
        problem.parts.services.push(service);
        if let Some(position) = written.quotas.iter().position(|quota| quota.at_least == 0 && quota.at_most.is_none()) {
            let finding = Finding::new("this quota has no effect").help("give it `atLeast` or `atMost`");
            warnings.push(finding.in_item("quotas", position).in_item("services", index));
        }
        if written.auxiliary > 0 {
            let finding =
                Finding::new(format!("the auxiliary replicas of `{}` are planned as full secondaries", written.name));
            let finding =
                finding.help("a plan may make one the primary, which the cluster refuses; check its new primaries");
            warnings.push(finding.under("auxiliary").in_item("services", index));
        }
    }
    problem.parts.warnings.extend(warnings);
    Ok(())
}

fn service<'a>(
    written: &'a description::Service,
    (pool, Directives { fault_policy, place_policy, .. }): Resolved,
    grid: &Grid,
    quotas: &mut QuotaBuilder<'a>,
    problem: &Problem,
) -> Result<Service> {
    let has = |kind| written.policies.iter().any(|policy| policy.kind == kind);
    let stateful = written.kind == Kind::Stateful;
    let target = build_target(written)?;
    if stateful && has(PolicyKind::MultiplePerNode) {
        return Err(Finding::new("only a stateless service may have several instances on a node").under("policies"));
    }
    let fault_policy = fault_policy.or(has(PolicyKind::NonPacking).then_some('N'));
    let spread_rules = match target {
        Target::EveryNode => [SpreadRule::Free; 2],
        Target::Count(_) => choose_rules(written, fault_policy, &problem.description.settings),
    };
    let first = problem.services.last().map_or(0, |previous| previous.partitions.end);
    Ok(Service {
        name: written.name.clone(),
        stateful,
        target,
        minimum: written.minimum.filter(|_| target != Target::EveryNode).unwrap_or(0),
        pool,
        spread: match target {
            Target::EveryNode => [Spread::Free; 2],
            Target::Count(count) => grid.spread(spread_rules, count, fault_policy, &problem.pools[pool], problem),
        },
        spread_rules,
        quotas: if written.quotas.is_empty() { Box::default() } else { quotas.build(written, target)? },
        all_or_nothing: place_policy == Some('N') || has(PolicyKind::AllOrNothing),
        multiple_per_node: has(PolicyKind::MultiplePerNode) && target != Target::EveryNode,
        single_instance: written.single_instance,
        affinity: None,
        groups: Default::default(),
        partitions: first..first + written.partitions.count() as usize,
    })
}
