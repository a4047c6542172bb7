//! Machine reassignment, the task of the ROADEF/EURO 2012 challenge: a model, an assignment and a solution.
//!
//! Each is a list of whole numbers. An assignment and a solution both have the machine of each process.

mod model;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use quorate_models::{Description, Layout, NodeId, PartitionId, Placement, Problem, Replica};

use crate::numbers::Numbers;
use crate::{Diagnostic, Source};
use model::Model;

/// Which replica each process is, in the order of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Processes {
    replicas: Vec<(PartitionId, u32)>,
    machines: usize,
}

/// Reads a model and its assignment, in either order, as a problem for `--minimize cost`.
pub fn read(files: [&Source; 2]) -> Result<(Description, Processes), Diagnostic> {
    let [model, assignment] = if is_longer(files[1], files[0]) { [files[1], files[0]] } else { files };
    let model = Model::read(model)?;
    let homes = read_machines(assignment, model.process_count(), model.machine_count())?;
    Ok(model.describe(&homes))
}

/// The assignment that the challenge names after the file `model`, such as `assignment_b_1.txt`, if that lies beside it.
pub fn find_assignment(model: &Path) -> Option<PathBuf> {
    let instance = model.file_name()?.to_str()?.strip_prefix("model_")?;
    Some(model.with_file_name(format!("assignment_{instance}"))).filter(|path| path.is_file())
}

/// Whether `source` is a whole model.
pub(crate) fn is_model(source: &Source) -> bool {
    Model::read(source).is_ok()
}

/// A model has several numbers for each one of its assignment.
fn is_longer(source: &Source, other: &Source) -> bool {
    let mut words = source.text.split_whitespace();
    other.text.split_whitespace().all(|_| words.next().is_some()) && words.next().is_some()
}

fn read_machines(source: &Source, processes: usize, machines: usize) -> Result<Vec<usize>, Diagnostic> {
    let mut numbers = Numbers::new(source);
    let read = (0..processes).map(|_| numbers.take_index("a process's machine", machines)).collect::<Result<_, _>>();
    let help = format!("the model has {processes} processes and {machines} machines");
    read.and_then(|read| numbers.finish("the last process").map(|()| read)).map_err(|error| error.help(help))
}

impl Processes {
    /// The layout that a solution file describes, for the `problem` that was read with these processes.
    pub fn read_solution(&self, problem: &Problem, source: &Source) -> Result<Layout, Diagnostic> {
        let mut placements = vec![Placement::new(); problem.partitions.len()];
        let machines = read_machines(source, self.replicas.len(), self.machines)?;
        for (&(id, origin), machine) in self.replicas.iter().zip(machines) {
            placements[id].push(Replica { node: NodeId::new(machine), origin: Some(origin), primary: false });
        }
        Ok(Layout { placements })
    }

    /// The text of the solution file for `layout`; `None` unless that has every process, on one of the model's machines.
    pub fn to_solution(&self, layout: &Layout) -> Option<String> {
        let machine_of = |&(id, origin): &(PartitionId, u32)| {
            let replica = layout.placements.get(id.index())?.iter().find(|replica| replica.origin == Some(origin))?;
            (replica.node.index() < self.machines).then(|| replica.node.0.to_string())
        };
        Some(self.replicas.iter().map(machine_of).collect::<Option<Vec<_>>>()?.join(" ") + "\n")
    }
}
