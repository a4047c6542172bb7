//! What the solver asks of a rule that couples partitions.
//!
//! A method without a default is one that no rule can do without. The defaults are safe for every rule that only
//! forbids layouts; a rule that also adds load to nodes must say so in [`Rule::charges`].

use quorate_models::{CouplingId, LoadId, MetricId, NodeId, PartitionId, Problem};
use smallvec::SmallVec;

use crate::dense::slots::{Slot, SlotId, SlotView};
use crate::formulation::writer::{RowWriter, Stopped};

pub(crate) type Nodes = SmallVec<[NodeId; 16]>;
pub(crate) type Partitions = SmallVec<[PartitionId; 8]>;

/// What holds of one coupling whatever the layout. It is implemented by the data of each variant of `Coupling`.
pub(crate) trait Rule {
    /// Writes rows of the linear model that a layout satisfies exactly if it keeps this coupling.
    ///
    /// Each limit gets a [slack](RowWriter::slack), whose least value is what the violation adds to `breach`.
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped>;

    /// About how many of those rows hold a given variable of a member whose replicas have load in so many `metrics`.
    fn terms_per_variable(&self, metrics: usize) -> usize;

    /// The least that a move which repairs a violation costs, in tenths. The search's first weight pays for that.
    fn repair_cost(&self, problem: &Problem) -> u64;

    /// Whether a shift keeps the coupling as long as [`Tracker::objects`] accepts the new node, and changes no other
    /// load than the replica's own. The search then moves the members almost as quickly as uncoupled replicas.
    fn is_node_local(&self, problem: &Problem) -> bool;

    /// Where its rows go in the linear model.
    fn section(&self) -> Section {
        Section::Placements
    }

    /// Adds rows that every legal layout satisfies to the relaxation of branch and price. Rows only raise its bound.
    fn add_bound_rows(&self, _problem: &Problem, _rows: &mut Vec<BoundRow>) {}

    /// Whether those rows say which replica of a member is the primary.
    fn bounds_roles(&self) -> bool {
        false
    }

    /// Whether the first layout should place this member after the others, so that it can follow them.
    fn places_late(&self, _member: PartitionId) -> bool {
        false
    }
}

/// The parts of the linear model that hold the rows of couplings. Stored certificates rest on their order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    /// Directly after the rows of the single partitions.
    Placements,
    /// Directly before the rows of the nodes' capacities.
    Loads,
}

/// A row of the relaxation of branch and price: the replicas of `partitions` count for at most `limit` in `row`.
///
/// `Relaxation::count` gives its coefficients. The verifier of certificates must be able to derive it on its own.
pub(crate) struct BoundRow {
    /// The row belongs to the first of them.
    pub(crate) partitions: Vec<PartitionId>,
    pub(crate) row: quorate_proof::Row,
    pub(crate) limit: i64,
}

/// Follows all the couplings of one rule through the moves of the local search.
///
/// The search may violate a coupling, at a penalty that it raises until the coupling holds. [`Tracker::record`],
/// [`Tracker::list_affected`] and [`Tracker::violation`] run for every move that is tried with a coupled replica, and
/// [`Tracker::objects`] for every node that is considered for one. Each is also called for the members of other rules.
pub(crate) trait Tracker: Clone {
    /// The data of the rule's variant of `Coupling`.
    type Coupling;

    /// Whether making another replica the primary is worth trying as a repair.
    const REPAIRS_BY_PROMOTION: bool = false;

    /// Indexes the rule's couplings, for a layout in which nothing is placed yet.
    fn new(problem: &Problem) -> Self;

    /// Notes that `slot` has entered or left its node; the residents in `layout` already show that. A change of role is
    /// a leaving and an entering. Any load that the node gains beyond the replica's own is passed to `charge`.
    fn record(&mut self, layout: SlotView, slot: &Slot, enters: bool, charge: impl FnMut(MetricId, f64));

    /// Lists the couplings whose violation may have changed with the replicas of `partition` that were last recorded.
    ///
    /// Each is then measured again. Where a partition has few couplings, list them all. Where it may have many, note in
    /// [`Tracker::record`] those that change, and hand over that list here, whichever `partition` is named.
    fn list_affected(&mut self, problem: &Problem, partition: PartitionId, affected: &mut Vec<CouplingId>);

    /// Zero exactly if the coupling holds; otherwise about how many replicas must change, which gives the search a slope.
    fn violation(&self, layout: SlotView, id: CouplingId, coupling: &Self::Coupling) -> f64;

    /// Whether one more replica of `partition` with `load` would violate a coupling on `node`, however the others
    /// of its partition are placed. Greedy placement, the flow and repairs take such a node only for want of another.
    fn objects(&self, layout: SlotView, partition: PartitionId, load: LoadId, node: NodeId) -> bool;

    /// A random placed replica that probably takes part in the violation of a coupling.
    fn culprit(
        &self,
        layout: SlotView,
        id: CouplingId,
        coupling: &Self::Coupling,
        rng: &mut fastrand::Rng,
    ) -> Option<SlotId>;

    /// The nodes to which a replica of `partition` should go to repair the coupling; `None` if any will do to which
    /// nothing objects. `salt` varies the choice among equally good nodes.
    fn repair_nodes(&self, _: SlotView, _: &Self::Coupling, _partition: PartitionId, _salt: u32) -> Option<Nodes> {
        None
    }

    /// The nodes that greedy placement should try first for `partition`.
    fn preferred_nodes(&self, _: SlotView, _partition: PartitionId) -> Option<Nodes> {
        None
    }

    /// Lists the partitions whose replicas should go along, now that one of `partition` has left their node for `to`.
    fn list_followers(&self, _: SlotView, _partition: PartitionId, _to: NodeId, _followers: &mut Partitions) {}

    /// Lists the partitions whose primary should be on the same node as that of `partition`.
    fn list_aligned(&self, _partition: PartitionId, _aligned: &mut Partitions) {}

    /// Whether `partition` has more replicas than a coupling allows, wherever they are.
    fn is_oversized(&self, _: &Problem, _partition: PartitionId) -> bool {
        false
    }
}
