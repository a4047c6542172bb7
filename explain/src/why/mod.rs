//! Why a partition's replicas are where they are, and what another node would cost.

mod price;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use quorate_formats::cause::Cause;
use quorate_formats::json;
use quorate_models::description::Text;
use quorate_models::{Layout, Name, NodeId, PartitionId, Placement, Problem, Replica, Report, Rule, check, trim_name};
use quorate_solver::{Options, SolveError};
use serde::Serialize;

use crate::names::find;
use crate::wording::{NearMisses, describe_causes, exclusion};
use crate::{Standing, standings};
pub use price::{Difference, Otherwise};
use quorate_formats::text::list_some;
use quorate_formats::text::{MOST_ROWS, Page, counted};
use quorate_formats::{Diagnostic, Plan, PlanStatus, named};

/// What to ask [`why`] about.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    /// The partition.
    pub partition: PartitionId,
    /// One node, whose price is then found by solving; or `None` for a line on each.
    pub node: Option<NodeId>,
}

impl Query {
    /// Looks up the names. Without a `partition`, the service's first is taken.
    pub fn new(
        problem: &Problem,
        service: &str,
        partition: Option<&str>,
        node: Option<&str>,
    ) -> Result<Self, Diagnostic> {
        let service =
            &problem.services[find("service", service, problem.services.iter().map(|own| own.name.as_str()))?];
        let ids = problem.partitions[service.partitions.clone()].iter().map(|own| own.id.as_str());
        let first =
            ids.clone().next().ok_or_else(|| Diagnostic::new(format!("`{}` has no partitions", service.name)))?;
        let partition =
            PartitionId::new(service.partitions.start + find("partition", partition.unwrap_or(first), ids)?);
        let node =
            node.map(|name| find("node", name, problem.nodes.iter().map(|own| own.name.as_str()))).transpose()?;
        Ok(Self { partition, node: node.map(NodeId::new) })
    }
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    /// The service.
    pub service: Name,
    /// The partition.
    pub partition: Text,
    /// The status of the plan that is explained. If it has no layout, today's is explained.
    pub status: PlanStatus,
    /// The node that was asked about, or all.
    pub nodes: Vec<NodeReason>,
    /// What it would cost for the node that was asked about to have a replica if it has none, or the reverse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otherwise: Option<Otherwise>,
    /// Near misses in the service's constraint or tags.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
    /// The plan's causes that concern the service.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
}

/// Why one node has a replica or has none.
#[derive(Clone, Debug, Serialize)]
pub struct NodeReason {
    /// The node.
    pub node: Name,
    /// Whether it has a replica, or could take one.
    pub standing: NodeStanding,
    /// The rules that stand in the way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// The reason in words.
    pub message: String,
}

named! {
    /// How a node stands with one partition. A node is tried with one more replica if the partition lacks any, or
    /// else with a move there.
    pub enum NodeStanding {
        /// It has a replica.
        Holds = "holds",
        /// The checker would pass a replica there with no other change.
        Open = "open",
        /// A replica there would break a rule, unless something else changes too.
        Blocked = "blocked",
        /// The service may not use it.
        Excluded = "excluded",
        /// The time ran out before it was tried.
        Unknown = "unknown",
    }
}

/// Explains one partition of `plan`. `options` say how long to look for the price of a node.
pub fn why(problem: &Problem, plan: &Plan, query: Query, options: &Options) -> Result<Why, SolveError> {
    let (started, id, today) = (Instant::now(), query.partition, Layout::today(problem));
    let layout = plan.layout.as_ref().unwrap_or(&today);
    let asker = Asker { problem, plan, layout, id, before: check(problem, &today) };
    // A small cluster gets its whole answer even if the solve before it has used up the time.
    let has_time = || {
        started.elapsed() < Duration::from_millis(250)
            || (started.elapsed() < options.time_limit && !options.stop.load(Relaxed))
    };
    let may_try = |node| query.node.map_or_else(has_time, |asked| asked == node);
    let mut standings: Vec<_> =
        problem.node_ids().zip(standings(problem, layout, id, plan.max_move_cost, &may_try)).collect();
    standings.retain(|&(node, _)| query.node.is_none_or(|asked| asked == node));
    let mut otherwise = None;
    if let Some((node, standing)) = standings.first().filter(|_| query.node.is_some()) {
        // Comparing the layouts afterwards takes about as long as all this did.
        let time_limit = options.time_limit.saturating_sub(2 * started.elapsed());
        otherwise = asker.price(*node, standing, Options { time_limit, ..options.clone() })?;
    }
    let (service, near_misses) = (problem.partitions[id].service, NearMisses::new(problem));
    let reasons =
        standings.iter().filter_map(|(_, one)| if let Standing::Excluded(why) = one { Some(*why) } else { None });
    let reasons = std::collections::BTreeSet::from_iter(reasons);
    let name = &problem.services[service].name;
    Ok(Why {
        service: name.clone(),
        partition: problem.partitions[id].id.clone(),
        status: plan.stated_status(),
        nodes: standings.iter().map(|(node, standing)| asker.reason(*node, standing)).collect(),
        otherwise,
        hints: reasons.into_iter().flat_map(|reason| near_misses.for_exclusion(service, reason)).collect(),
        causes: plan
            .causes
            .iter()
            .filter(|cause| cause.services.iter().any(|own| trim_name(own) == trim_name(name)))
            .cloned()
            .collect(),
    })
}

struct Asker<'a> {
    problem: &'a Problem,
    plan: &'a Plan,
    layout: &'a Layout,
    id: PartitionId,
    /// Of today's layout.
    before: Report,
}

impl Asker<'_> {
    fn with(&self, placement: &Placement) -> Layout {
        let mut layout = self.layout.clone();
        layout.placements[self.id].clone_from(placement);
        layout
    }

    fn reason(&self, node: NodeId, standing: &Standing) -> NodeReason {
        let problem = self.problem;
        let is_short = self.layout.placements[self.id].len() < problem.partitions[self.id].wanted as usize;
        let replica = if is_short { "one more replica" } else { "a replica" };
        let (standing, rules, message) = match standing {
            Standing::Holds(replica) => (NodeStanding::Holds, Vec::new(), self.history(*replica)),
            Standing::Untried => (NodeStanding::Unknown, Vec::new(), "was not looked at within the time limit".into()),
            Standing::Excluded(reason) => {
                let service = [problem.partitions[self.id].service];
                (NodeStanding::Excluded, vec![Rule::Eligibility], exclusion(problem, &service, *reason, 1))
            }
            Standing::Candidate { violations, .. } if violations.is_empty() => {
                (NodeStanding::Open, Vec::new(), format!("could take {replica} with no other change"))
            }
            Standing::Candidate { violations, .. } => {
                let results: Vec<String> = violations.iter().map(|violation| violation.describe(problem)).collect();
                let rules = violations.iter().map(|violation| violation.rule).collect();
                (
                    NodeStanding::Blocked,
                    rules,
                    format!("with {replica} there and no other change, {}", results.join(", and ")),
                )
            }
        };
        NodeReason { node: problem.nodes[node].name.clone(), standing, rules, message }
    }

    /// How `replica` came to its node.
    fn history(&self, replica: Replica) -> String {
        let role = if replica.primary { "the primary" } else { "a replica" };
        let home = match self.problem.partitions[self.id].home_of(replica) {
            None => return format!("gets {role}, which is new"),
            Some(home) if home == replica.node => {
                let running = &self.problem.partitions[self.id].running;
                let is_pinned = replica.origin.is_some_and(|origin| running[origin as usize].pinned);
                return format!(
                    "keeps {role}, which {}",
                    if is_pinned { "is pinned there" } else { "runs there today" }
                );
            }
            Some(home) => home,
        };
        let fault_of = |partition, node| {
            self.before.violations.iter().find(move |one| (one.partition, one.node) == (partition, node))
        };
        let fault =
            fault_of(Some(self.id), Some(home)).or(fault_of(Some(self.id), None)).or(fault_of(None, Some(home)));
        let motive = fault.map_or("to make room or to better an objective".into(), |fault| {
            format!("because today {}", fault.describe(self.problem))
        });
        format!("gets {role} from {}, {motive}", self.problem.nodes[home].name)
    }
}

impl Why {
    /// The answer as JSON.
    pub fn to_json(&self) -> String {
        json::to_string(self, 1)
    }

    /// The answer for a person. Nodes that stand alike share a line.
    pub fn summarize(&self) -> String {
        let mut page = Page::default();
        let has_layout = !matches!(self.status, PlanStatus::Infeasible | PlanStatus::Unknown);
        let layout = if has_layout { "the plan" } else { "today's layout, as the plan has none" };
        page.line(&format!("{} partition {}, in {layout} (status: {})", self.service, self.partition, self.status));
        let mut groups = BTreeMap::<_, Vec<&NodeReason>>::new();
        for reason in &self.nodes {
            let rank = reason.standing.min(NodeStanding::Excluded);
            let rules = Vec::from_iter(reason.rules.iter().map(|rule| rule.name()));
            let text = if reason.standing == NodeStanding::Blocked { "" } else { &reason.message };
            groups.entry((rank, rules, text)).or_default().push(reason);
        }
        for ((_, rules, _), group) in groups.iter().take(2 * MOST_ROWS) {
            let (first, names) = (group[0], list_some(group.iter().map(|reason| &reason.node), group.len()));
            let rules = if rules.is_empty() { String::new() } else { format!(" by {}", rules.join(", ")) };
            page.heading(&format!("{names}: {}{rules}", first.standing));
            page.line(&format!("  {}: {}", first.node, first.message));
        }
        let shown: usize = groups.values().take(2 * MOST_ROWS).map(Vec::len).sum();
        if shown < self.nodes.len() {
            page.heading(&format!("--json has {}", counted(self.nodes.len() - shown, "more node")));
        }
        self.hints.iter().for_each(|hint| page.heading(&format!("Near miss: {hint}")));
        self.otherwise.iter().for_each(|otherwise| page.heading(&format!("Otherwise: {}", otherwise.message)));
        describe_causes(&mut page, &self.causes);
        page.0
    }
}
