//! Placement properties, indexed so that an expression is evaluated on all nodes at once.

use std::collections::BTreeMap;

use quorate_grammar::{Comparison, Constraint, Identity, Operator, Pass};
use rustc_hash::FxHashMap;

use crate::description::Node;
use crate::validation::Result;
use crate::{Description, Finding, NodeSet};

type Getter = fn(&Node) -> Option<&str>;

const BUILT_IN: [(&str, Getter); 5] = [
    ("NodeName", |node| Some(&node.name)),
    ("NodeType", |node| node.node_type.as_deref()),
    ("FaultDomain", |node| node.fault_domain.as_deref()),
    ("UpgradeDomain", |node| node.upgrade_domain.as_deref()),
    ("Cluster", |node| node.cluster.as_deref()),
];

/// About how many bytes each cache may hold before it starts afresh.
const CACHE_BYTES: usize = 16 << 20;

impl Description {
    /// Every node's placement properties: the built-in ones, under its type's, under its own.
    pub fn node_properties(&self) -> impl Iterator<Item = BTreeMap<&str, &str>> {
        self.nodes.iter().zip(self.type_indices()).map(|(node, kind)| {
            let inherited = kind.into_iter().flat_map(|kind| &self.node_types[kind].properties.0);
            let mut all = BTreeMap::from_iter(BUILT_IN.into_iter().filter_map(|(name, get)| Some((name, get(node)?))));
            all.extend(inherited.chain(&node.properties.0).map(|(name, value)| (name.as_str(), value.as_str())));
            all
        })
    }

    /// The name of each placement property that some node has, perhaps more than once.
    pub fn property_names(&self) -> impl Iterator<Item = &str> {
        let Declared { of_types, of_nodes, .. } = Declared::new(self);
        let built_in = BUILT_IN.into_iter().filter(|(_, get)| self.nodes.iter().any(|node| get(node).is_some()));
        built_in.map(|(name, _)| name).chain(of_types.into_keys()).chain(of_nodes.into_keys())
    }

    /// The nodes that satisfy `constraint`, whatever their state.
    pub fn nodes_satisfying(&self, constraint: &Constraint) -> NodeSet {
        PropertyIndex::new(self).select(constraint, Pass::Ordinary)
    }

    /// The nodes that pass the cluster's constraint, whatever their state; `None` if there is no such constraint.
    pub fn application_nodes(&self) -> Result<Option<NodeSet>> {
        let text = Some(&self.settings.constraint).filter(|text| !text.is_empty());
        text.map(|text| Selector::new(self).select(text)).transpose().map_err(|finding| finding.under("settings"))
    }

    fn type_indices(&self) -> impl Iterator<Item = Option<usize>> {
        let types: FxHashMap<_, _> = self.node_types.iter().map(|kind| &kind.name).zip(0..).collect();
        self.nodes.iter().map(move |node| types.get(node.node_type.as_ref()?).copied())
    }
}

/// Compiles the value of a field `constraint`.
pub(super) fn parse(text: &str) -> Result<Constraint> {
    Constraint::parse(text).map_err(|error| Finding {
        span: Some(error.span),
        ..Finding::new(error.message).help(error.help).under("constraint")
    })
}

/// Evaluates expressions that only select nodes. It indexes the properties when it is first asked.
pub(crate) struct Selector<'a> {
    description: &'a Description,
    properties: Option<PropertyIndex<'a>>,
}

impl<'a> Selector<'a> {
    pub(super) fn new(description: &'a Description) -> Self {
        Self { description, properties: None }
    }

    /// The nodes that match the value of a field `constraint`, whatever their state.
    pub(crate) fn select(&mut self, text: &str) -> Result<NodeSet> {
        let constraint = parse(text)?;
        if constraint.binds_primaries()
            || constraint.comparisons().iter().any(|one| one.operator == Operator::Directive)
        {
            let finding = Finding::new("this expression only selects nodes, so it cannot hold `^P`, `!^P` or `~`");
            return Err(finding.help("put that in a service's own constraint").under("constraint"));
        }
        let properties = self.properties.get_or_insert_with(|| PropertyIndex::new(self.description));
        Ok(properties.select(&constraint, Pass::Ordinary))
    }
}

/// Who declares each property, with what value. A type's properties are not copied to its nodes.
struct Declared<'a> {
    nodes: &'a [Node],
    /// The nodes of each type.
    members: Vec<Vec<usize>>,
    of_types: FxHashMap<&'a str, Vec<(usize, &'a str)>>,
    of_nodes: FxHashMap<&'a str, Vec<(usize, &'a str)>>,
}

impl<'a> Declared<'a> {
    fn new(description: &'a Description) -> Self {
        let (nodes, members) = (&description.nodes, vec![Vec::new(); description.node_types.len()]);
        let mut all = Self { nodes, members, of_types: FxHashMap::default(), of_nodes: FxHashMap::default() };
        for (node, kind) in description.type_indices().enumerate() {
            kind.into_iter().for_each(|kind| all.members[kind].push(node));
            for (name, value) in &nodes[node].properties.0 {
                all.of_nodes.entry(name).or_default().push((node, value));
            }
        }
        for (kind, _) in all.members.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            for (name, value) in &description.node_types[kind].properties.0 {
                all.of_types.entry(name).or_default().push((kind, value));
            }
        }
        all
    }

    /// `None` if the property is neither built in nor declared.
    fn column(&self, property: &str) -> Option<Column<'a>> {
        let built_in = BUILT_IN.into_iter().find(|&(name, _)| name == property).map(|(_, get)| get);
        let (of_types, of_nodes) = (self.of_types.get(property), self.of_nodes.get(property));
        (built_in.is_some() || of_types.or(of_nodes).is_some()).then_some(())?;
        let mut values: Vec<Option<&str>> = self.nodes.iter().map(|node| built_in?(node)).collect();
        for &(kind, value) in of_types.into_iter().flatten() {
            self.members[kind].iter().for_each(|&node| values[node] = Some(value));
        }
        of_nodes.into_iter().flatten().for_each(|&(node, value)| values[node] = Some(value));
        let mut column = Column { present: NodeSet::with_capacity(values.len()), ..Column::default() };
        for (node, value) in values.into_iter().enumerate().filter_map(|(node, value)| Some((node, value?))) {
            column.present.insert(node);
            column.holders.entry(value).or_default().push(node);
        }
        column.holders.keys().for_each(|&value| column.spellings.entry(Identity::of(value)).or_default().push(value));
        Some(column)
    }
}

/// One property on all nodes.
#[derive(Default)]
struct Column<'a> {
    present: NodeSet,
    holders: FxHashMap<&'a str, Vec<usize>>,
    /// The values that `==` takes for the same.
    spellings: FxHashMap<Identity<'a>, Vec<&'a str>>,
}

impl Column<'_> {
    fn test(&self, comparison: &Comparison) -> Outcome {
        let mut outcome = Outcome::undefined(self.present.len());
        if matches!(comparison.operator, Operator::Equal | Operator::NotEqual) {
            let equal = self.spellings.get(&Identity::of(&comparison.constant)).into_iter().flatten();
            outcome.holds.extend(equal.flat_map(|value| &self.holders[value]).copied());
            outcome.defined |= &self.present;
            if comparison.operator == Operator::NotEqual {
                outcome.holds ^= &self.present;
            }
            return outcome;
        }
        for (value, nodes) in &self.holders {
            let Some(holds) = comparison.test(value) else { continue };
            outcome.defined.extend(nodes.iter().copied());
            outcome.holds.extend(nodes.iter().copied().filter(|_| holds));
        }
        outcome
    }
}

struct Outcome {
    /// Nodes with neither a missing property nor a type error.
    defined: NodeSet,
    holds: NodeSet,
}

impl Outcome {
    fn undefined(nodes: usize) -> Self {
        Self { defined: NodeSet::with_capacity(nodes), holds: NodeSet::with_capacity(nodes) }
    }
}

/// Finds the nodes that satisfy expressions. It indexes a property when it is first tested.
pub(super) struct PropertyIndex<'a> {
    everything: NodeSet,
    declared: Declared<'a>,
    columns: FxHashMap<String, Option<Column<'a>>>,
    outcomes: FxHashMap<Comparison, Outcome>,
}

impl<'a> PropertyIndex<'a> {
    pub(super) fn new(description: &'a Description) -> Self {
        let mut everything = NodeSet::with_capacity(description.nodes.len());
        everything.insert_range(..);
        let (columns, outcomes) = Default::default();
        Self { everything, declared: Declared::new(description), columns, outcomes }
    }

    pub(super) fn everything(&self) -> &NodeSet {
        &self.everything
    }

    pub(super) fn select(&mut self, constraint: &Constraint, pass: Pass) -> NodeSet {
        let mut defined = self.everything.clone();
        let mut holds = self.evaluate(constraint, pass, |_, outcome| {
            defined &= &outcome.defined;
            outcome.holds.clone()
        });
        holds &= defined;
        holds
    }

    /// The nodes that fail `constraint`, and would pass if a missing property were merely unequal to everything.
    pub(super) fn failed_by_absence(&mut self, constraint: &Constraint) -> NodeSet {
        let everything = self.everything.clone();
        let mut lenient = self.evaluate(constraint, Pass::Ordinary, |comparison, outcome| match comparison.operator {
            Operator::NotEqual | Operator::NotPrefix => &outcome.holds | &(&everything ^ &outcome.defined),
            _ => outcome.holds.clone(),
        });
        lenient.difference_with(&self.select(constraint, Pass::Ordinary));
        lenient
    }

    /// How many nodes have each value of `property`, and the nodes that have any.
    pub(super) fn values(&self, property: &str) -> (BTreeMap<&'a str, usize>, NodeSet) {
        let Column { holders, present, .. } = self.declared.column(property).unwrap_or_default();
        (holders.into_iter().map(|(value, nodes)| (value, nodes.len())).collect(), present)
    }

    /// Evaluates `constraint` with the nodes that `take` makes of each comparison's outcome.
    fn evaluate(
        &mut self,
        constraint: &Constraint,
        pass: Pass,
        mut take: impl FnMut(&Comparison, &Outcome) -> NodeSet,
    ) -> NodeSet {
        let Self { everything, declared, columns, outcomes } = self;
        let nodes = everything.len();
        constraint.evaluate(pass, everything, &mut |comparison| {
            if let Some(outcome) = outcomes.get(comparison) {
                return take(comparison, outcome);
            }
            if !columns.contains_key(&comparison.property) {
                make_room(columns, nodes * size_of::<usize>());
            }
            let column = columns.entry(comparison.property.clone()).or_insert_with_key(|name| declared.column(name));
            let outcome = column.as_ref().map_or_else(|| Outcome::undefined(nodes), |column| column.test(comparison));
            make_room(outcomes, nodes / 4);
            take(comparison, outcomes.entry(comparison.clone()).or_insert(outcome))
        })
    }
}

fn make_room<K, V>(cache: &mut FxHashMap<K, V>, bytes_each: usize) {
    if cache.len() * bytes_each > CACHE_BYTES {
        cache.clear();
    }
}
