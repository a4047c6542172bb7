//! A plan remembers the changes to the cluster that it was made under.

use quorate_formats::plan_file::Assumptions;
use quorate_formats::{Diagnostic, problem_file};
use quorate_models::{Description, Problem};
use rustc_hash::{FxHashMap, FxHashSet};

/// The node states and nodes by which `planned` differs from `written`.
pub(crate) fn compare(written: &Description, planned: &Description) -> Assumptions {
    let states: FxHashMap<_, _> = written.nodes.iter().map(|node| (&node.name, node.state)).collect();
    let mut assumed = Assumptions::default();
    for node in &planned.nodes {
        match states.get(&node.name) {
            None => assumed.added_nodes.push(node.clone()),
            Some(&state) if state != node.state => assumed.states.0.push((node.name.clone(), node.state)),
            Some(_) => {}
        }
    }
    assumed
}

/// `problem` with the changes that have not come true yet.
pub(crate) fn apply(assumed: &Assumptions, problem: Problem) -> Result<Problem, Diagnostic> {
    if assumed.is_empty() {
        return Ok(problem);
    }
    let mut description = std::sync::Arc::unwrap_or_clone(problem.description);
    let states: FxHashMap<_, _> = assumed.states.0.iter().map(|(name, state)| (name, *state)).collect();
    for node in &mut description.nodes {
        node.state = states.get(&node.name).copied().unwrap_or(node.state);
    }
    let present: FxHashSet<_> = problem.nodes.iter().map(|node| &node.name).collect();
    description.nodes.extend(assumed.added_nodes.iter().filter(|node| !present.contains(&node.name)).cloned());
    problem_file::validate(description)
}
