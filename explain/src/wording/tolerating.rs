//! The note that moves could be spared by tolerating what is broken today.

use quorate_formats::text::{agree, counted};
use quorate_models::{Layout, NodeSet, Objective, Problem, RuleSet, check};
use quorate_solver::Measured;

/// Names `--tolerate` if `layout` has moves that only mend today's violations, and the plan was for something else.
pub(super) fn note(problem: &Problem, layout: &Layout, objectives: &[Measured]) -> Option<String> {
    let has_other_aim =
        problem.partitions.iter().any(|own| {
            own.kept < own.wanted || own.running.iter().any(|running| problem.nodes[running.node].is_leaving())
        }) || objectives
            .iter()
            .any(|one| matches!(one.objective, Objective::Peak | Objective::Nodes | Objective::Imbalance));
    has_other_aim.then_some(())?;
    let moves = problem.partition_ids().zip(&layout.placements).flat_map(|(id, placement)| {
        let own = &problem.partitions[id];
        placement
            .iter()
            .filter(|&&replica| own.moves(replica))
            .filter_map(move |&replica| Some((id, own.home_of(replica)?)))
    });
    let unforced = Vec::from_iter(moves.clone().filter(|&(_, home)| !problem.nodes[home].is_leaving()));
    unforced.first()?;
    let mut violations = check(&problem.hardened(), &Layout::today(problem)).violations;
    violations.retain(|violation| violation.can_be_tolerated(problem));
    let (mut is_broken, mut crowded) =
        (vec![false; problem.partitions.len()], NodeSet::with_capacity(problem.nodes.len()));
    for violation in &violations {
        match (violation.partition, violation.node, violation.coupling) {
            (Some(id), ..) => is_broken[id] = true,
            (None, Some(node), _) => crowded.insert(node.index()),
            (None, None, coupling) => {
                coupling.iter().flat_map(|&id| problem.couplings()[id].members()).for_each(|&id| is_broken[id] = true)
            }
        }
    }
    let mending = unforced.iter().filter(|&&(id, home)| is_broken[id] || crowded[home.index()]).count();
    let rules = violations.iter().map(|violation| violation.rule).chain(problem.leniency.tolerated.iter());
    let rules = Vec::from_iter(rules.collect::<RuleSet>().iter().map(|rule| rule.name())).join(",");
    (mending > 0).then(|| {
        let (all, mend) = (counted(moves.count(), "move"), agree(mending, "mends", "mend"));
        format!("{mending} of the {all} {mend} what is broken today; `--tolerate {rules}` leaves that as it is")
    })
}
