//! What a fleet is asked to do, and the problem that states it.

use std::fmt;
use std::str::FromStr;

use quorate_formats::{Diagnostic, Percent};
use quorate_models::description::Amounts;
use quorate_models::{Coupling, Description, Form, Objective, Problem, Subproblem, closest};
use quorate_solver::Options;

/// A kind of loss that a fleet must have room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Survive {
    /// Any one node.
    Node,
    /// Any one fault domain, at the first level that branches.
    FaultDomain,
    /// Any one upgrade domain.
    UpgradeDomain,
    /// Any such fault domain together with any upgrade domain.
    FaultDuringUpgrade,
}

impl Survive {
    const ALL: [Self; 4] = [Self::Node, Self::FaultDomain, Self::UpgradeDomain, Self::FaultDuringUpgrade];

    /// Its name in flags and files.
    pub fn name(self) -> &'static str {
        ["node", "fault-domain", "upgrade-domain", "fault-during-upgrade"][self as usize]
    }

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        ["node", "fault domain", "upgrade domain", "fault during an upgrade"][self as usize]
    }

    /// Reads the values of `--survive`. No value means the default, and `none` means no loss.
    pub fn parse_all(names: &[String]) -> Result<Vec<Self>, Diagnostic> {
        const NONE: &str = "none";
        let choices = || Self::ALL.map(Self::name).into_iter().chain([NONE]);
        let parse = |name: &str| match Self::ALL.into_iter().find(|own| own.name().eq_ignore_ascii_case(name)) {
            None if name.eq_ignore_ascii_case(NONE) => Err(Diagnostic::new("`none` cannot stand beside another loss")),
            found => found.ok_or_else(|| {
                Diagnostic::new(format!("there is no kind of loss `{name}`"))
                    .help(format!("choose from {}", Vec::from_iter(choices()).join(", ")))
            }),
        };
        match Vec::from_iter(names.iter().flat_map(|name| name.split(',')).map(str::trim))[..] {
            [] => Ok(SizeOptions::default().survive),
            [name] if name.eq_ignore_ascii_case(NONE) => Ok(Vec::new()),
            ref names => names.iter().map(|name| parse(name)).collect(),
        }
    }
}

/// By how much load will grow. It is written `20%`, or `MemoryMB=20%` for one metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    /// The metric; without one, every metric that has no growth of its own.
    pub metric: Option<String>,
    /// How much more load there will be.
    pub by: Percent,
}

impl FromStr for Growth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (metric, by) = text.rsplit_once('=').map_or((None, text), |(metric, by)| (Some(metric.trim().into()), by));
        Ok(Self { metric, by: by.parse()? })
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} more {}", self.by, self.metric.as_deref().unwrap_or("load"))
    }
}

/// What to size for, and with what means. Start from [`SizeOptions::default`].
#[derive(Clone)]
pub struct SizeOptions {
    /// The losses after each of which there must be room.
    pub survive: Vec<Survive>,
    /// The load to come.
    pub growth: Vec<Growth>,
    /// Whether any survivor may move after a loss, to make room for what is rebuilt.
    pub allow_shuffle: bool,
    /// Whether a service may end up with fewer domains than it spreads over today.
    pub allow_fewer_domains: bool,
    /// Whether each scale set gives up its highest instances first, as on Azure.
    pub highest_first: bool,
    /// Of these, the time limit, the gap, the threads, the seed and the stop flag are read.
    pub solver: Options,
}

impl Default for SizeOptions {
    fn default() -> Self {
        Self {
            survive: vec![Survive::Node, Survive::UpgradeDomain],
            growth: Vec::new(),
            allow_shuffle: false,
            allow_fewer_domains: false,
            highest_first: false,
            solver: Options::untimed(),
        }
    }
}

/// The description that fleets are tried on: every rule is hard, and there is no ceiling.
///
/// Growth divides the limits. Multiplying the loads would round each one up, and make 10% more of 1 into 2.
pub(super) fn restate(problem: &Problem, growth: &[Growth]) -> Result<Description, Diagnostic> {
    // The bound takes nodes that differ only in a property for alike, and a fleet is reached in several plans.
    let is_beyond = |coupling: &&Coupling| matches!(coupling.form(), Form::Domains(_) | Form::Arrivals(_));
    if let Some(rule) = problem.couplings().iter().find(is_beyond).map(|coupling| coupling.rules()[0]) {
        let error = Diagnostic::new(format!("`size` cannot plan for the rule `{rule}`, which this problem has"));
        return Err(error.help("size the cluster without it, and then `solve` the resized one with it"));
    }
    let metrics = || problem.metrics.iter().map(|metric| &*metric.name);
    for (position, own) in growth.iter().enumerate() {
        if let Some(name) = own.metric.as_deref().filter(|name| metrics().all(|known| known != *name)) {
            let error = Diagnostic::new(format!("there is no metric named `{name}` to grow"));
            return Err(match closest(name, metrics()) {
                Some(meant) => error.help(format!("did you mean `{meant}`?")),
                None => error,
            });
        }
        if growth[..position].iter().any(|earlier| earlier.metric == own.metric) {
            return Err(Diagnostic::new(format!(
                "the growth of {} is given twice",
                own.metric.as_deref().unwrap_or("all load")
            )));
        }
    }
    let divide = |metric: &str, limit: &mut u64| {
        let own = growth.iter().filter(|own| own.metric.as_deref().is_none_or(|name| name == metric));
        let factor = 1.0 + own.max_by_key(|own| own.metric.is_some()).map_or(0.0, |own| own.by.fraction());
        // The small term keeps 110 / 1.1, which a double holds as slightly less, at 100.
        *limit = (*limit as f64 / factor + 1e-5) as u64;
    };
    let divide_all = |limits: &mut Amounts| limits.0.iter_mut().for_each(|(metric, limit)| divide(metric, limit));
    let mut description = Description::clone(&problem.description);
    description.node_types.iter_mut().for_each(|kind| divide_all(&mut kind.capacities));
    description.nodes.iter_mut().for_each(|node| divide_all(&mut node.capacities));
    for metric in description.applications.iter_mut().flat_map(|application| &mut application.metrics) {
        metric.node_capacity.iter_mut().chain(&mut metric.total_capacity).for_each(|limit| divide(&metric.name, limit));
    }
    let settings = &mut description.settings;
    (settings.tolerate, settings.soft_rules, settings.max_moves, settings.max_utilisation) = Default::default();
    settings.keep_seeds = None;
    Ok(description)
}

/// When a fleet must hold the replicas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// With every node up: within the normal limits, and the ceiling on utilisation.
    Steady,
    /// After a loss: within the total limits.
    Rebuilt,
}

/// What limits the load in the steady phase.
#[derive(Clone, Copy)]
pub(super) struct Ceiling {
    /// The ceiling on utilisation, in thousandths.
    utilisation: Option<u64>,
    /// Whether the normal limits hold, and not the total ones.
    pub(super) spares_reserve: bool,
}

impl Ceiling {
    pub(super) fn of(problem: &Problem) -> Self {
        Self { utilisation: problem.ceilings.ceiling(Objective::Peak), spares_reserve: true }
    }

    /// The most load on a node with `capacity` in `phase`, if there is a limit.
    pub(super) fn limit(self, capacity: quorate_models::Capacity, phase: Phase) -> Option<u64> {
        match phase {
            Phase::Steady => {
                let limit = if self.spares_reserve { Some(capacity.normal) } else { capacity.total };
                limit.into_iter().chain(self.utilisation.map(|most| capacity.load_at(most))).min()
            }
            Phase::Rebuilt => capacity.total,
        }
    }

    /// `problem` with the limits of the steady phase as its total limits.
    pub(super) fn tighten(self, problem: &Problem) -> Problem {
        let mut steady = Subproblem::from(problem.clone());
        for capacity in steady.nodes_mut().iter_mut().flat_map(|node| &mut node.capacities).flatten() {
            capacity.total = self.limit(*capacity, Phase::Steady);
            capacity.normal = capacity.total.unwrap_or(u64::MAX).min(capacity.normal);
        }
        steady.build()
    }
}
