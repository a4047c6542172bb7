//! A schedule as a script for sfctl or PowerShell.
//!
//! A script is fixed code followed by data. Each partition has a list of nodes, and each of its states
//! is a wildcard pattern with one place for each of them: `P` primary, `S` secondary or instance, `-` none.
//! The script spells the cluster's real state in the same way, so one match tells whether a step is
//! due, done, or no longer fits.

use std::collections::BTreeMap;

use askama::Template;
use quorate_models::{NodeId, PartitionId, Problem};

use super::{ScheduleFile, StepEntry};
use crate::Diagnostic;

/// What runs the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    /// Bash, with Service Fabric's command line.
    Sfctl,
    /// PowerShell, with the ServiceFabric module.
    PowerShell,
}

#[derive(Template)]
#[template(path = "schedule.sh", escape = "none")]
struct Bash<'a> {
    data: &'a str,
}

#[derive(Template)]
#[template(path = "schedule.ps1", escape = "none")]
struct PowerShell<'a> {
    data: &'a str,
}

/// One of a partition's nodes.
#[derive(Clone, Copy)]
struct Slot {
    node: NodeId,
    holds: bool,
    /// The cluster adds and drops replicas by itself, so until that step is checked the slot may be either way.
    is_open: bool,
}

/// One partition as its steps go by.
struct Track {
    number: usize,
    stateful: bool,
    slots: Vec<Slot>,
    primary: Option<NodeId>,
}

/// The text of a script that carries out `schedule` on the cluster of `problem`.
pub fn render_script(problem: &Problem, schedule: &ScheduleFile, shell: Shell) -> Result<String, Diagnostic> {
    let steps: Vec<(usize, &StepEntry)> =
        (1..).zip(&schedule.waves).flat_map(|(wave, steps)| steps.iter().map(move |step| (wave, step))).collect();
    let (mut own_steps, mut last_gain) = (BTreeMap::<_, Vec<_>>::new(), vec![0; problem.nodes.len()]);
    for &(wave, step) in &steps {
        own_steps.entry(step.ids.0).or_default().push(step);
        step.ids.2.into_iter().for_each(|node| last_gain[node] = wave);
    }
    let (mut data, mut tracks) = (String::new(), BTreeMap::new());
    for (&id, steps) in &own_steps {
        let track = Track::new(problem, id, tracks.len(), steps);
        let (service, partition) = (problem.service_of(id), &problem.partitions[id]);
        let (number, count) = (track.number.to_string(), service.partitions.len().to_string());
        let (kind, state) = (if service.stateful { "stateful" } else { "stateless" }, track.pattern());
        let head = [&number, &*service.name, &partition.id, &count, kind, &state];
        let nodes = track.slots.iter().map(|slot| &*problem.nodes[slot.node].name);
        data += &shell.call(["partition", "Add-Partition"], head.into_iter().chain(nodes))?;
        tracks.insert(id, track);
    }
    let is_round_trip =
        |step: &StepEntry| step.detour || step.ids.2.is_some_and(|to| problem.partitions[step.ids.0].runs_on(to));
    let is_telling = |step: &StepEntry| step.action == "swap" || (step.action == "move" && !is_round_trip(step));
    for (position, &(wave, step)) in steps.iter().enumerate() {
        let Some(track) = tracks.get_mut(&step.ids.0) else { continue };
        // A drop is awaited only if a later step needs its room.
        track.take(step, step.ids.1.is_some_and(|from| last_gain[from] > wave));
        // A replica that has been to a spare node and back looks untouched, so a later step vouches for it.
        let mut later = (position..steps.len()).filter(|_| step.detour);
        let witness = later.find(|&other| steps[other].0 > wave && is_telling(steps[other].1));
        let marks =
            [(step.ignore_constraints, "ignore-constraints"), (step.exposed, "exposed"), (step.detour, "detour")];
        let marks: Vec<_> = marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark)).collect();
        let [wave, number] = [wave, track.number].map(|number| number.to_string());
        let (state, marks, witness) = (track.pattern(), marks.join(","), witness.map(|at| at.to_string()));
        let [from, to, witness] = [step.from, step.to, witness.as_deref()].map(Option::unwrap_or_default);
        data += &shell.call(["step", "Add-Step"], [&wave, step.action, &number, from, to, &state, &marks, witness])?;
    }
    let script = match shell {
        Shell::Sfctl => Bash { data: &data }.render(),
        Shell::PowerShell => PowerShell { data: &data }.render(),
    };
    // A checkout on Windows may have given the templates CRLF, which Bash cannot run.
    script.map(|text| text.replace("\r\n", "\n") + "\n").map_err(|error| Diagnostic::new(error.to_string()))
}

impl Track {
    fn new(problem: &Problem, id: PartitionId, number: usize, steps: &[&StepEntry]) -> Self {
        let partition = &problem.partitions[id];
        let slots = partition.running.iter().map(|running| Slot { node: running.node, holds: true, is_open: false });
        let mut slots: Vec<_> = slots.collect();
        for step in steps {
            match (step.action, step.ids.1, step.ids.2) {
                ("move" | "add", from, Some(node)) => slots.push(Slot { node, holds: false, is_open: from.is_none() }),
                ("drop", Some(node), _) => {
                    let doomed = slots.iter_mut().rev().find(|slot| slot.node == node && !slot.is_open);
                    doomed.into_iter().for_each(|slot| slot.is_open = true);
                }
                _ => {}
            }
        }
        let primary = partition.primary.map(|origin| partition.running[origin as usize].node);
        let primary = primary.filter(|&node| slots.iter().all(|slot| slot.node != node || !slot.is_open));
        Self { number, stateful: problem.service_of(id).stateful, slots, primary }
    }

    /// A node's instances fill its slots from the first, as they do when the script reads the cluster.
    fn take(&mut self, step: &StepEntry, awaits_drop: bool) {
        let (_, from, to) = step.ids;
        if step.primary {
            self.primary = to;
        }
        if step.action == "swap" {
            return;
        }
        if let Some(slot) = self.slots.iter_mut().rev().find(|slot| Some(slot.node) == from && slot.holds) {
            (slot.holds, slot.is_open) = (false, to.is_none() && !awaits_drop);
        }
        if let Some(slot) = self.slots.iter_mut().find(|slot| Some(slot.node) == to && !slot.holds) {
            (slot.holds, slot.is_open) = (true, false);
        }
    }

    fn pattern(&self) -> String {
        let place = |slot: &Slot| match slot {
            Slot { is_open: true, .. } => "?",
            Slot { holds: false, .. } => "-",
            _ if self.primary == Some(slot.node) => "P",
            _ if self.stateful && self.primary.is_none() => "[PS]",
            _ => "S",
        };
        self.slots.iter().map(place).collect()
    }
}

impl Shell {
    /// One line that calls the function, named for each shell, with `arguments` as plain text.
    fn call<'a>(self, function: [&str; 2], arguments: impl IntoIterator<Item = &'a str>) -> Result<String, Diagnostic> {
        let mut line = function[self as usize].to_owned();
        for argument in arguments {
            if argument.contains('\0') {
                return Err(Diagnostic::new(format!(
                    "no script can pass on {argument:?}, which holds a NUL character"
                )));
            }
            line.push(' ');
            line += &if self == Self::Sfctl { bash_text(argument) } else { powershell_text(argument) };
        }
        Ok(line + "\n")
    }
}

/// Control characters are spelt out, so that the script is also safe to show in a terminal.
fn bash_text(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/:_-.,".contains(&byte)) {
        return text.into();
    }
    let spell = |letter: char| match letter {
        '\'' => r"'\''".into(),
        _ if letter.is_control() => format!("'$'{}''", letter.to_string().as_bytes().escape_ascii()),
        _ => letter.to_string(),
    };
    format!("'{}'", text.chars().map(spell).collect::<String>())
}

/// Only ASCII is written: Windows PowerShell guesses a file's encoding, and takes curly quotes for quotes.
fn powershell_text(text: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(b'\'') => "''".into(),
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("'+[char]{unit}+'"),
    };
    let quoted = format!("'{}'", text.encode_utf16().map(spell).collect::<String>());
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) { quoted } else { format!("({quoted})") }
}
