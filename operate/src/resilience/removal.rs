//! Whether some nodes can be taken out, and the cluster that is left.

use quorate_models::{Description, Layout, NodeId, NodeState, Problem, advance};

use super::room::{Base, assess, solver_options};
use super::{Emptied, Harm, Lack, Resilience, ResilienceOptions, Room, Scenario, lack, quorum};
use quorate_solver::engine::Deadline;
use quorate_solver::engine::{Answer, decide};

/// The share of the time limit for repairing the layout before the nodes are taken out.
const BASE_SHARE: f64 = 0.5;
/// The share of the time that is left for the losses without the emptied nodes, which do not bear on the verdict.
const EMPTIED_SHARE: f64 = 0.1;

/// What follows at once from taking nodes out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal {
    /// The nodes that go down with their replicas.
    pub down: Vec<NodeId>,
    /// The nodes whose replicas move away first.
    pub drained: Vec<NodeId>,
    /// What follows. Only the nodes that go down cost replicas; all of them cost seeds and room.
    pub harm: Harm,
}

impl Removal {
    /// Whether it costs a quorum, a minimum, the seeds' majority or room.
    pub fn is_harmful(&self) -> bool {
        self.harm.costs_quorum() || !self.harm.below_minimum.is_empty() || self.harm.lacks_room()
    }
}

/// Takes out the nodes of `options`. If there is room, it also returns the cluster once their replicas are placed anew.
pub(super) fn take_out(
    problem: &Problem,
    layout: &Layout,
    options: &ResilienceOptions,
    deadline: &Deadline,
) -> (Removal, Option<Problem>) {
    let mut down = problem.nodes_where(|_| false);
    down.extend(options.down.iter().map(|node| node.index()));
    let mut gone = down.clone();
    gone.extend(options.drain.iter().map(|node| node.index()));
    let lost: Vec<_> = (problem.partition_ids().zip(&layout.placements))
        .flat_map(|(id, placement)| placement.iter().filter(|replica| down[replica.node.index()]).map(move |_| id))
        .collect();
    let (lose_quorum, below_minimum) =
        quorum::casualties(problem, layout, lost.iter(), &mut vec![0; problem.partitions.len()]);
    let seeds = quorum::seeds_without(problem, problem.outage().seeds, gone.ones().map(NodeId::new));
    let mut removal = Removal {
        down: down.ones().map(NodeId::new).collect(),
        drained: gone.difference(&down).map(NodeId::new).collect(),
        harm: Harm { lose_quorum, below_minimum, seeds, room: Room::Unknown },
    };
    let rest = place_anew(problem, layout, &removal, options, deadline);
    removal.harm.room = *rest.as_ref().err().unwrap_or(&Room::Yes);
    (removal, rest.ok())
}

/// Tries the single losses that have room once more, without the nodes that `layout` empties.
pub(super) fn try_without_emptied(
    problem: &Problem,
    layout: &Layout,
    found: &Resilience,
    options: &ResilienceOptions,
    deadline: &Deadline,
) -> Option<Emptied> {
    let mut emptied = problem.nodes_where(|_| false);
    emptied.extend(problem.partitions.iter().flat_map(|own| &own.running).map(|running| running.node.index()));
    layout.placements.iter().flatten().for_each(|replica| emptied.remove(replica.node.index()));
    emptied &= problem.nodes_where(|node| node.state == NodeState::Up && node.joined);
    (!emptied.is_clear() && !options.quorum_only).then_some(())?;
    let mut description = advance(problem, layout);
    emptied.ones().for_each(|node| description.nodes[node].state = NodeState::Down);
    let rest = Problem::new(description).ok()?;
    let remaining = |scenario: &Scenario| {
        let nodes = Vec::from_iter(scenario.nodes.iter().copied().filter(|node| !emptied[node.index()]));
        let harm = Harm { room: Room::Unknown, ..scenario.harm.clone() };
        (scenario.harm.room == Room::Yes && !nodes.is_empty()).then_some(Scenario { nodes, harm, ..*scenario })
    };
    let mut scenarios = Vec::from_iter(found.single_losses().filter_map(remaining));
    assess(&rest, &Layout::today(&rest), &mut scenarios, &deadline.share(EMPTIED_SHARE), options);
    Some(Emptied {
        nodes: emptied.ones().map(NodeId::new).collect(),
        needed_after: scenarios.iter().filter(|own| own.harm.lacks_room()).count(),
        unknown_after: scenarios.iter().filter(|own| own.harm.room == Room::Unknown).count(),
    })
}

fn place_anew(
    problem: &Problem,
    layout: &Layout,
    removal: &Removal,
    options: &ResilienceOptions,
    deadline: &Deadline,
) -> Result<Problem, Room> {
    let solver = solver_options(options);
    let base = Base::new(problem, layout, &solver, &deadline.share(BASE_SHARE)).ok_or(Room::Unknown)?;
    let with_states = |mut description: Description, drained: NodeState| {
        for (nodes, state) in [(&removal.drained, drained), (&removal.down, NodeState::Down)] {
            let running = nodes.iter().filter(|&&node| problem.nodes[node].state != NodeState::Down);
            running.for_each(|&node| description.nodes[node].state = state);
        }
        Problem::new(description).map_err(|_| Room::Unknown)
    };
    let leaving = with_states(Description::clone(&base.problem.description), NodeState::Draining)?;
    if let Some(lack) = lack::prove_lack(&leaving, base.tolerated) {
        return Err(Room::No(lack));
    }
    match decide(&leaving, base.tolerated, &solver, deadline) {
        Answer::Possible(layout) => with_states(advance(&leaving, &layout), NodeState::Down),
        Answer::Impossible => Err(Room::No(Lack::Layout)),
        Answer::Undecided => Err(Room::Unknown),
    }
}
