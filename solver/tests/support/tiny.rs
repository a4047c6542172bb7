//! Seeded random problems, small enough for exhaustive search, that mix every feature.

use fastrand::Rng;
use quorate_models::description::*;
use quorate_models::{Cost, Objective, Rule, limits};

const METRICS: [&str; 2] = ["Memory", "Cpu"];
const FAULT_DOMAINS: [&str; 6] = ["fd:/a/0", "fd:/a/1", "fd:/b/0", "fd:/b/1", "fd:/c", "fd:/a/0/x"];

/// A problem, and what to ask of it.
pub(crate) struct Case {
    pub(crate) seed: u64,
    pub(crate) description: Description,
    pub(crate) minimize: Vec<Objective>,
    pub(crate) budget: Option<Cost>,
}

impl Case {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let extras = [0, 0, 8, 15, 25, 40][rng.usize(..6)];
        let unit = [1, 1, 1, 1, 1, 1_000, 100_003, limits::MAX_AMOUNT / 13][rng.usize(..8)];
        let mut maker = Maker { huge_costs: rng.u8(..6) == 0, node_count: rng.usize(2..=5), rng, extras, unit };
        let mut description = maker.description();
        let mut minimize = Objective::ALL[1..].to_vec();
        minimize.retain(|&objective| !matches!(objective, Objective::Breach | Objective::Cost));
        maker.rng.shuffle(&mut minimize);
        minimize.truncate(maker.rng.usize(..=3));
        let budget = maker.chance(25).then(|| Cost(maker.pick(&[0, 1, 10, 11, 20, 160, 410, 10_000_000_000])));
        maker.add_avoidances(&mut description.services);
        maker.add_domain_rules(&mut description.services);
        maker.add_leniency(&mut description.settings);
        description.settings.max_moves = maker.chance(15).then(|| maker.pick(&[0, 1, 1, 2, 3]));
        description.settings.max_utilisation = maker.chance(15).then(|| maker.pick(&[0.4, 0.6, 0.667, 0.8, 0.9, 1.0]));
        maker.add_balance(&mut description);
        maker.add_replica_costs(&mut description.services);
        maker.add_cluster_constraint(&mut description);
        maker.add_pins(&mut description.services);
        maker.add_quotas(&mut description.services);
        if maker.chance(25) {
            maker.add_cost(&mut description);
            minimize.insert(maker.rng.usize(..=minimize.len().min(1)), Objective::Cost);
        }
        Self { seed, description, minimize, budget }
    }

    /// `count` cases, or `QUORATE_CASES` of them, from the seed 0, or `QUORATE_SEED`.
    pub(crate) fn many(count: u64) -> impl Iterator<Item = Self> {
        let read = |name: &str| Some(std::env::var(name).ok()?.parse::<u64>().expect("a whole number"));
        let first = read("QUORATE_SEED").unwrap_or(0);
        (first..first + read("QUORATE_CASES").unwrap_or(count)).map(Self::new)
    }
}

/// All that is needed to rerun the case, with the problem as a problem file.
impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let json = serde_json::to_string(&self.description).map_err(|_| std::fmt::Error)?;
        let Self { seed, minimize, budget, .. } = self;
        write!(f, "QUORATE_SEED={seed} QUORATE_CASES=1, minimize {minimize:?}, budget {budget:?}\n{json}")
    }
}

struct Maker {
    rng: Rng,
    /// The chance, in percent, of each feature beyond the core rules.
    extras: u8,
    /// Amounts are near multiples of this.
    unit: u64,
    huge_costs: bool,
    node_count: usize,
}

impl Maker {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn extra(&mut self) -> bool {
        self.chance(self.extras)
    }

    fn rare_extra(&mut self) -> bool {
        self.chance(self.extras / 3)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// Large amounts differ by 1, so that only exact arithmetic tells what fits.
    fn amount(&mut self, low: u64, high: u64) -> u64 {
        self.rng.u64(low..=high) * self.unit + if self.unit > 1 { self.rng.u64(..3) } else { 0 }
    }

    fn amounts(&mut self, low: u64, high: u64) -> Amounts {
        let mut draw = |name, percent| self.chance(percent).then(|| (name, self.amount(low, high)));
        [draw(METRICS[0], 90), draw(METRICS[1], 40)].into_iter().flatten().collect()
    }

    fn load(&mut self, percent: u8) -> Option<Amounts> {
        self.chance(percent).then(|| self.amounts(0, 5))
    }

    fn domain_rule(&mut self, percent: u8) -> Option<DomainRule> {
        use DomainRule::*;
        self.chance(percent).then(|| self.pick(&[Adaptive, MaxDifference, QuorumSafe, QuorumSafe, None, None]))
    }

    fn cost(&mut self) -> f64 {
        if self.huge_costs {
            self.pick(&[0.1, 1e9, 999_999_999.9, 5e8])
        } else {
            self.pick(&[0.0, 0.1, 0.7, 2.0, 20.0])
        }
    }

    fn move_cost(&mut self, percent: u8) -> Option<MoveCost> {
        use MoveCost::*;
        let level = match self.cost() {
            _ if self.extra() => VeryHigh,
            cost if self.huge_costs => Number(cost),
            cost => self.pick(&[Zero, Low, Medium, High, Number(cost)]),
        };
        self.chance(percent).then_some(level)
    }

    fn tags(&mut self, is_tagged: bool) -> Vec<Name> {
        Vec::from_iter(is_tagged.then(|| self.pick(&["fast", "fast", "safe"]).into()))
    }

    fn description(&mut self) -> Description {
        let is_clustered = self.rare_extra();
        let mut description = Description {
            settings: Settings {
                domain_rule: self.domain_rule(60),
                fault_domain_rule: self.domain_rule(self.extras),
                upgrade_domain_rule: self.domain_rule(self.extras),
                swap_cost: self.chance(30).then(|| self.cost()),
                cluster_move_cost: is_clustered.then(|| self.cost()),
                ..Settings::default()
            },
            metrics: METRICS.map(|name| self.metric(name)).into(),
            nodes: (0..self.node_count).map(|index| self.node(index, is_clustered)).collect(),
            applications: vec![self.application()],
            packages: vec![Package { name: "package".into(), load: self.amounts(0, 3) }],
            services: (0..self.rng.usize(1..=3)).map(|index| self.service(index)).collect(),
            ..Description::default()
        };
        description.multi_cluster.default = is_clustered.then(|| vec!["east".into(), "west".into()]);
        let has_parent = description.services[0].partitions.count() == 1;
        for child in description.services.iter_mut().skip(1).filter(|_| has_parent) {
            child.affinity = self.extra().then(|| Affinity { parent: "s0".into(), aligned: Some(self.rng.bool()) });
        }
        for node in &mut description.nodes {
            node.stateless_only = self.chance(self.extras / 2).then_some(true);
        }
        description
    }

    /// Any service may avoid any, and itself.
    fn add_avoidances(&mut self, services: &mut [Service]) {
        let names: Vec<Name> = services.iter().map(|service| service.name.clone()).collect();
        let percent = self.pick(&[0, 0, self.extras, 50]);
        for service in services {
            let mut draw = |name: &Name| {
                self.chance(percent).then(|| Avoid { service: name.clone(), at_most: self.pick(&[0, 0, 0, 1, 1, 2]) })
            };
            service.avoid = names.iter().filter_map(&mut draw).collect();
        }
    }

    fn add_domain_rules(&mut self, services: &mut [Service]) {
        const PROPERTIES: [&str; 3] = ["FaultDomain", "UpgradeDomain", "Ssd"];
        let names: Vec<Name> = services.iter().map(|service| service.name.clone()).collect();
        let percent = self.pick(&[0, 0, 0, self.extras, 50]);
        for service in services {
            for name in names.iter().filter(|&name| *name != service.name) {
                let near = Near { service: name.clone(), within: self.pick(&PROPERTIES).into() };
                service.near.extend(self.chance(percent).then_some(near));
            }
            while service.target > 1 && service.span.len() < 2 && self.chance(percent) {
                let at_least = self.rng.u32(2..=service.target as u32);
                service.span.push(Span { across: self.pick(&PROPERTIES).into(), at_least });
            }
        }
    }

    fn add_cost(&mut self, description: &mut Description) {
        let mut cost = CostTerms { busiest_service: self.pick(&[0, 0, 1, 7]), ..CostTerms::default() };
        for name in ["move-cost", "moves", "very-high-moves", "nodes"] {
            cost.objectives.insert(name, self.pick(&[0, 0, 1, 3]));
        }
        description.nodes.iter_mut().for_each(|node| node.soft_limits = self.amounts(0, 6));
        for name in METRICS {
            let has_limit = |node: &Node| node.soft_limits.0.iter().any(|(own, _)| own.as_str() == name);
            if description.nodes.iter().any(has_limit) {
                cost.excess.insert(name, self.pick(&[0, 1, 1, 10]));
            }
        }
        while self.chance(30) {
            let (metric, needs) = (self.pick(&METRICS).into(), self.pick(&METRICS).into());
            cost.stranded.push(Stranded { metric, needs, ratio: self.rng.u64(..3), weight: self.rng.u64(1..4) });
        }
        cost.distances = self.chance(40).then(|| Distances {
            between: "Ssd".into(),
            values: vec!["true".into(), "false".into()],
            costs: [(); 2].map(|()| vec![self.rng.u32(..4), self.rng.u32(..4)]).into(),
        });
        description.cost = Some(cost);
    }

    /// Some problems tolerate some rules or all, and some have soft rules.
    fn add_leniency(&mut self, settings: &mut Settings) {
        let mut draw = |percents: [u8; 8], suits: fn(Rule) -> bool| {
            let percent = self.pick(&percents);
            Rule::ALL
                .iter()
                .filter(|&&rule| suits(rule) && self.chance(percent))
                .map(|rule| rule.name().into())
                .collect()
        };
        settings.tolerate = draw([0, 0, 0, 0, 0, 50, 80, 100], Rule::can_be_tolerated);
        settings.soft_rules = draw([0, 0, 0, 0, 0, 0, 30, 70], Rule::can_be_soft);
    }

    fn add_balance(&mut self, description: &mut Description) {
        description.settings.band = self.extra().then(|| self.pick(&[0.0, 0.3, 1.0]));
        description.services.iter_mut().for_each(|service| service.spread = self.extra());
    }

    fn metric(&mut self, name: &str) -> Metric {
        let margin = self.rng.u8(..5);
        Metric {
            name: name.into(),
            buffer: (margin == 0).then(|| self.pick(&[0.07, 0.3, 0.5])),
            overbooking: (margin == 1).then(|| self.pick(&[0.2, 0.5, -1.0])),
            weight: self.extra().then(|| self.pick(&[Weight::Zero, Weight::Low, Weight::Medium])),
            balancing_threshold: self.extra().then(|| self.pick(&[0.0, 1.5, 2.0, 1.001, limits::MAX_FACTOR])),
            activity_threshold: self.extra().then(|| self.amount(0, 5)),
            transient: self.rare_extra(),
        }
    }

    fn node(&mut self, index: usize, is_clustered: bool) -> Node {
        use NodeState::*;
        let is_paused = self.chance(self.extras / 2);
        let (is_tagged, smallest) = (self.chance(self.extras * 2), self.pick(&[0, 5, 5, 8]));
        Node {
            name: format!("n{index}").into(),
            node_type: self.chance(20).then(|| "other".into()),
            fault_domain: self.chance(85).then(|| self.pick(&FAULT_DOMAINS).into()),
            upgrade_domain: self.chance(80).then(|| self.pick(&["0", "1", "2"]).into()),
            state: if is_paused { Paused } else { self.pick(&[Up, Up, Up, Up, Up, Up, Up, Up, Draining, Down]) },
            properties: [("Ssd", self.chance(70).to_string().into())].into_iter().collect(),
            capacities: self.amounts(smallest, 12),
            tags: self.tags(is_tagged),
            cluster: is_clustered.then(|| self.pick(&["east", "east", "east", "west", "west", "away"]).into()),
            ..Node::default()
        }
    }

    fn application(&mut self) -> Application {
        let metric = ApplicationMetric {
            name: METRICS[0].into(),
            reservation: if self.rng.bool() { self.amount(1, 5) } else { 0 },
            node_capacity: self.rng.bool().then(|| self.amount(2, 8)),
            total_capacity: self.rng.bool().then(|| self.amount(1, 12)),
        };
        Application { name: "app".into(), maximum_nodes: self.rng.u32(..4), minimum_nodes: 0, metrics: vec![metric] }
    }

    fn service(&mut self, index: usize) -> Service {
        let stateful = self.rng.bool();
        let target = if !stateful && self.chance(15) { -1 } else { self.pick(&[1, 1, 2, 2, 2, 3, 3, 4]) };
        let shares_nodes = !stateful && self.extra();
        let [to_place, to_run] = [self.rare_extra(), self.rare_extra()];
        let partitions = 0..self.pick(&[1, 1, 1, 2]);
        Service {
            name: format!("s{index}").into(),
            kind: if stateful { Kind::Stateful } else { Kind::Stateless },
            target,
            minimum: (target > 0 && self.extra()).then(|| self.rng.u32(1..=target as u32)),
            auxiliary: 0,
            constraint: self.pick(&["", "", "", "", "", "Ssd == true", "NodeName != n0"]).into(),
            domain_rule: self.domain_rule(30),
            move_cost: self.move_cost(70),
            load: self.load(85),
            primary_load: self.load(if stateful { 50 } else { 0 }),
            affinity: None,
            avoid: Vec::new(),
            near: Vec::new(),
            span: Vec::new(),
            quotas: Vec::new(),
            spread: false,
            policies: self.policies(shares_nodes),
            blocked_nodes: Vec::from_iter(self.rare_extra().then(|| "n1".into())),
            tags_required_to_place: self.tags(to_place),
            tags_required_to_run: self.tags(to_run),
            application: self.extra().then(|| "app".into()),
            package: self.extra().then(|| "package".into()),
            auto_scaling: self.rare_extra(),
            single_instance: target == 1 && self.extra(),
            partitions: Partitions::List(
                partitions.map(|id| self.partition(id, stateful, target, shares_nodes)).collect(),
            ),
        }
    }

    fn add_replica_costs(&mut self, services: &mut [Service]) {
        let percent = self.pick(&[0, 0, 30, 70]);
        services.iter_mut().flat_map(replicas_mut).for_each(|replica| replica.move_cost = self.move_cost(percent));
    }

    /// The last service may become a system service, which the constraint does not bind.
    fn add_cluster_constraint(&mut self, description: &mut Description) {
        if !self.rare_extra() {
            return;
        }
        description.settings.constraint = self.pick(&["NodeName != n1", "Ssd == true || NodeName == n0"]).into();
        let last = description.services.len() - 1;
        let name = description.services[last].name.clone();
        if description.services.iter().flat_map(Service::references).all(|named| *named != name) && self.rng.bool() {
            description.services[last].name = format!("{SYSTEM_PREFIX}{name}").into();
        }
    }

    fn add_pins(&mut self, services: &mut [Service]) {
        let percent = self.pick(&[0, 0, 0, 15, 40]);
        let counted = services.iter_mut().filter(|service| service.target > 0);
        counted.flat_map(replicas_mut).for_each(|replica| replica.pinned = self.chance(percent));
    }

    fn add_quotas(&mut self, services: &mut [Service]) {
        const NODES: [&str; 4] =
            ["Ssd == true", "NodeName == n0 || NodeName == n2", "NodeName != n1", "NodeName == n1"];
        let percent = self.pick(&[0, 0, 0, 30, 60]);
        for service in services.iter_mut().filter(|service| service.target > 0) {
            while service.quotas.len() < 2 && self.chance(percent) {
                let at_least = self.pick(&[0, 1, 1, 2]).min(service.target as u32);
                let at_most = (at_least == 0 || self.chance(25)).then(|| at_least + self.pick(&[0, 1, 1]));
                service.quotas.push(Quota { constraint: self.pick(&NODES).into(), at_least, at_most });
            }
        }
    }

    fn policies(&mut self, shares_nodes: bool) -> Vec<Policy> {
        use PolicyKind::*;
        let wanted = [
            (InvalidDomain, self.rare_extra()),
            (RequiredDomain, self.rare_extra()),
            (PreferredPrimaryDomain, self.extra()),
            (NonPacking, self.rare_extra()),
            (AllOrNothing, self.extra()),
            (MultiplePerNode, shares_nodes),
        ];
        let policy = |(kind, _)| {
            let has_domain = matches!(kind, InvalidDomain | RequiredDomain | PreferredPrimaryDomain);
            Policy { kind, domain: has_domain.then(|| self.pick(&["fd:/a", "fd:/b"]).into()) }
        };
        wanted.into_iter().filter(|&(_, is_wanted)| is_wanted).map(policy).collect()
    }

    fn partition(&mut self, id: u32, stateful: bool, target: i64, shares_nodes: bool) -> Partition {
        let full = usize::try_from(target).unwrap_or(2);
        let mut nodes: Vec<usize> = (0..self.node_count).collect();
        if shares_nodes && target > 0 {
            nodes.extend_from_within(..);
        }
        self.rng.shuffle(&mut nodes);
        nodes.truncate(self.pick(&[0, 0, 1, full - 1, full, full, full, full + 1]).min(4));
        let primary = (stateful && self.chance(85)).then(|| self.rng.usize(..nodes.len().max(1)));
        let replica = |(index, node)| Replica {
            node: format!("n{node}").into(),
            primary: primary == Some(index),
            load: self.load(20),
            ..Replica::default()
        };
        let replicas = nodes.into_iter().enumerate().map(replica).collect();
        let (load, primary_load) = (self.load(20), self.load(if stateful { 15 } else { 0 }));
        Partition {
            id: id.to_string().into(),
            load,
            primary_load,
            move_cost: self.move_cost(15),
            replicas,
            quorum_lost: false,
        }
    }
}

fn replicas_mut(service: &mut Service) -> impl Iterator<Item = &mut Replica> {
    service.partitions.listed_mut().iter_mut().flat_map(|partition| &mut partition.replicas)
}
