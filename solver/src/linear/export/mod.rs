//! The model in the file formats of other solvers.

mod lp;
mod mps;
mod table;

use std::fmt::{self, Write};
use std::time::Duration;

use quorate_models::{NodeId, Objective, Problem};

use super::cnf::{Cnf, MOST_CLAUSES};
use super::count::Counts;
use super::encode::{Goal, Key, encode};
use super::halt::Halt;
use super::size;
use crate::formulation::choices::Source;
use crate::formulation::model::Var;
use crate::parameters::linear as tuning;
use crate::{Options, SharedState, SolveError, Status};
use table::Table;

/// The most nodes that a comment names as the source of a move. A wide partition has thousands, for each variable.
const MOST_NAMED: usize = 9;
/// Comments are folded after this many characters, as some readers take only 255 on a line.
const COMMENT_WIDTH: usize = 240;

/// A file format for [`export`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Free-form MPS.
    Mps,
    /// CPLEX LP.
    Lp,
    /// DIMACS CNF.
    Cnf,
}

/// Writes `problem` for another solver.
///
/// A file holds one objective, so this first minimises all but the last, within the options' time limit,
/// and writes their values as ceilings. An MPS or LP file then minimises the last objective, in the units
/// of a plan; a CNF file is satisfied by the legal layouts within the ceilings and the budget.
/// Comments give the ceilings, say whether they are proved, and map variables to replicas.
pub fn export(problem: &Problem, options: &Options, format: Format, out: &mut impl Write) -> Result<(), SolveError> {
    let shared = SharedState::new(problem, options);
    let most = if format == Format::Cnf { tuning::MOST_TERMS_FOR_VARISAT } else { tuning::MOST_TERMS_FOR_EXPORT };
    Halt::into_result(size::check(&shared, most))?;
    let slowdown = if format == Format::Cnf { tuning::CNF_EXPORT_SLOWDOWN } else { 1 };
    let writing = tuning::EXPORT_TIME_PER_TERM * size::count_terms(&shared) as u32 * slowdown;
    let (goal, notes) = last_stage(&shared, format, options.time_limit - writing.min(options.time_limit / 2))?;
    Halt::into_result(write(&problem.within(&goal.ceilings), goal, notes, format, out))
}

/// The goal of the file, and the comments that explain it.
fn last_stage(shared: &SharedState, format: Format, time_limit: Duration) -> Result<(Goal, Vec<String>), SolveError> {
    let (problem, options) = (shared.problem, shared.options);
    let (earlier, last) = (&shared.order[..shared.order.len() - 1], shared.order[shared.order.len() - 1]);
    // Left out of `minimize`, these two would move to the front.
    let needed = if matches!(last, Objective::Reserve | Objective::VeryHighMoves) { &shared.order } else { earlier };
    let outcome = crate::solve(problem, &Options { minimize: needed[1..].to_vec(), time_limit, ..options.clone() })?;
    let mut goal = Goal { ceilings: shared.open_ceilings(), minimise: Some(last).filter(|_| format != Format::Cnf) };
    let mut notes =
        vec!["A placement model from Quorate. Its solutions are the legal layouts within these ceilings:".into()];
    let state = |(objective, most): (Objective, u64)| {
        format!("  {objective} <= {} ({})", objective.format(most), objective.ceiling_flag())
    };
    notes.extend(goal.ceilings.limited().map(state));
    for measured in outcome.objectives.iter().take(earlier.len()) {
        goal.ceilings[measured.objective] = measured.value;
        let standing =
            if measured.bound == measured.value { "proved least" } else { "the best found, NOT proved least" };
        notes.push(format!("  {} <= {} ({standing})", measured.objective, measured.objective.format(measured.value)));
    }
    if outcome.layout.is_none() {
        let why =
            if outcome.status == Status::Infeasible { "there is no layout" } else { "no layout was found in time" };
        notes.push(format!("  none on the objectives, as {why}"));
        goal.minimise = goal.minimise.and(Some(Objective::Unplaced));
    }
    notes.extend(goal.minimise.map(|objective| format!("It minimises {objective}.")));
    Ok((goal, notes))
}

fn write(problem: &Problem, goal: Goal, notes: Vec<String>, format: Format, out: &mut impl Write) -> Result<(), Halt> {
    let (mut model, key) = encode(problem, &Counts::new(problem, &|| false)?, goal, &|| false)?;
    let written = if format == Format::Cnf {
        let cnf = Cnf::new(&model, MOST_CLAUSES, &|| false)?;
        let name = |var: Var| cnf.bits(var).map(|bit| bit.to_dimacs().to_string()).collect::<Vec<_>>().join(",");
        write_comments(out, "c", notes.into_iter().chain(legend(problem, &key, name)))
            .and_then(|()| write_dimacs(&cnf, out))
    } else {
        model.narrow();
        let comments = notes.into_iter().chain(legend(problem, &key, |var| format!("x{}", var.0)));
        let table = Table::new(model, goal.minimise.unwrap_or(Objective::Unplaced));
        match format {
            Format::Mps => write_comments(out, "*", comments).and_then(|()| mps::write(&table, out)),
            _ => write_comments(out, "\\", comments).and_then(|()| lp::write(&table, out)),
        }
    };
    written.map_err(|_| Halt::Failed("the model could not be written".into()))
}

/// One line for each placement variable.
fn legend(problem: &Problem, key: &Key, name: impl Fn(Var) -> String) -> impl Iterator<Item = String> {
    let choices = key.0.iter().flat_map(|own| own.list.iter().map(move |choice| (own, choice)));
    choices.map(move |(own, choice)| {
        let partition = &problem.partitions[own.id];
        let node = |id: NodeId| quote(&problem.nodes[id].name);
        let source = match choice.source {
            Source::Stay(_) => "stays".into(),
            Source::New => "new".into(),
            Source::Move(class) => {
                let members = &own.classes[class];
                let homes = members.iter().take(MOST_NAMED).map(|&index| node(partition.running[index as usize].node));
                let others = (members.len() > MOST_NAMED).then(|| format!("{} more", members.len() - MOST_NAMED));
                format!("from {}", homes.chain(others).collect::<Vec<_>>().join(" or "))
            }
        };
        let role = if choice.replica.primary { "primary" } else { "replica" };
        let (service, id) = (quote(&problem.service_of(own.id).name), quote(&partition.id));
        format!("{} = {role} of {service} {id} on {} {source}", name(choice.var), node(choice.replica.node))
    })
}

/// A user's name in printable ASCII, so that it cannot end a comment.
fn quote(name: &str) -> String {
    format!("\"{}\"", name.escape_default())
}

fn write_comments(out: &mut impl Write, mark: &str, comments: impl Iterator<Item = String>) -> fmt::Result {
    for comment in comments {
        for (index, part) in comment.as_bytes().chunks(COMMENT_WIDTH).enumerate() {
            writeln!(out, "{mark} {}{}", if index > 0 { "..." } else { "" }, String::from_utf8_lossy(part))?;
        }
    }
    Ok(())
}

fn write_dimacs(cnf: &Cnf, out: &mut impl Write) -> fmt::Result {
    writeln!(out, "p cnf {} {}", cnf.formula.var_count(), cnf.formula.len())?;
    cnf.formula.iter().try_for_each(|clause| {
        clause.iter().try_for_each(|literal| write!(out, "{} ", literal.to_dimacs()))?;
        writeln!(out, "0")
    })
}
