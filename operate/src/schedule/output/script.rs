//! A schedule as a script for sfctl or PowerShell.
//!
//! A script is fixed code followed by data. Each partition has a list of nodes, and each of its states
//! is a wildcard pattern with one place for each of them: `P` primary, `S` secondary or instance, `-` none.
//! The script spells the cluster's real state in the same way, so one match tells whether a step is
//! due, done, or no longer fits.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use quorate_formats::Diagnostic;
use quorate_models::{NodeId, NodeState, PartitionId, Problem, Target};

use super::file::{ScheduleFile, StepEntry};
use crate::Action;

/// What runs the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shell {
    /// Bash, which hands a program to the Python of Service Fabric's command line.
    Sfctl,
    /// PowerShell, with the ServiceFabric module.
    PowerShell,
}

#[derive(Template)]
#[template(path = "schedule.sh", escape = "none")]
struct Bash<'a> {
    program: &'a str,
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
pub(super) fn render_script(problem: &Problem, schedule: &ScheduleFile, shell: Shell) -> Result<String, Diagnostic> {
    let data = list_facts(problem, schedule, shell)? + &list_steps(problem, schedule, shell)?;
    let script = match shell {
        Shell::Sfctl => Bash { program: include_str!("../../../templates/schedule.py"), data: &data }.render(),
        Shell::PowerShell => PowerShell { data: &data }.render(),
    };
    // A checkout on Windows may have given the templates CRLF, which Bash cannot run.
    script.map(|text| text.replace("\r\n", "\n") + "\n").map_err(|error| Diagnostic::new(error.to_string()))
}

/// What to print, the nodes to deactivate, and what is known to be unhealthy: down nodes and services that lack replicas.
fn list_facts(problem: &Problem, schedule: &ScheduleFile, shell: Shell) -> Result<String, Diagnostic> {
    let down = problem.nodes.iter().filter(|node| node.state == NodeState::Down);
    let lacking = problem.services.iter().filter(|service| {
        problem.partitions[service.partitions.clone()]
            .iter()
            .any(|own| own.running.len() < service.minimum.max(1) as usize)
    });
    let lost = schedule.left_out.iter().chain(&schedule.recover).map(|entry| &*entry.service);
    let ailing: BTreeSet<&str> = lacking.map(|service| &*service.name).chain(lost).collect();
    let facts = (schedule.remarks.iter().map(|remark| ["note", remark]))
        .chain(schedule.deactivate.iter().map(|node| ["deactivate", node]))
        .chain(down.map(|node| ["down", &node.name]))
        .chain(ailing.into_iter().map(|service| ["ailing", service]));
    facts.map(|fact| shell.call(["add_fact", "Add-Fact"], fact)).collect()
}

/// The partitions and their steps. The cluster alone serves a target of -1, so those are not listed.
fn list_steps(problem: &Problem, schedule: &ScheduleFile, shell: Shell) -> Result<String, Diagnostic> {
    let steps = (1..).zip(&schedule.waves).flat_map(|(wave, steps)| steps.iter().map(move |step| (wave, step)));
    let steps = steps.filter(|(_, step)| problem.service_of(step.ids.0).target != Target::EveryNode);
    let (mut own_steps, mut last_gain) = (BTreeMap::<_, Vec<_>>::new(), vec![0; problem.nodes.len()]);
    for (wave, step) in steps.clone() {
        own_steps.entry(step.ids.0).or_default().push(step);
        step.ids.2.into_iter().for_each(|node| last_gain[node] = wave);
    }
    let recovered: BTreeSet<_> = schedule.recover.iter().map(|entry| (&*entry.service, &*entry.partition)).collect();
    let (mut data, mut tracks) = (String::new(), BTreeMap::new());
    for (&id, steps) in &own_steps {
        let track = Track::new(problem, id, tracks.len(), steps);
        let (service, partition) = (problem.service_of(id), &problem.partitions[id]);
        let is_recovered = recovered.contains(&(&service.name, &partition.id));
        let marks = join_marks([(service.stateful, "stateful"), (is_recovered, "recover")]);
        let (count, state) = (service.partitions.len().to_string(), track.pattern());
        let head = [&*service.name, &partition.id, &count, &marks, &state];
        let nodes = track.slots.iter().map(|slot| &*problem.nodes[slot.node].name);
        data += &shell.call(["add_partition", "Add-Partition"], head.into_iter().chain(nodes))?;
        tracks.insert(id, track);
    }
    for (wave, step) in steps {
        let Some(track) = tracks.get_mut(&step.ids.0) else { continue };
        // A drop is awaited only if a later step needs its room.
        track.take(step, step.ids.1.is_some_and(|from| last_gain[from] > wave));
        let rules = step.breaks.iter().map(|&rule| (true, rule.name()));
        let marks =
            [(step.exposed, "exposed"), (step.detour, "detour"), (step.ignore_constraints, "ignore-constraints")];
        let (state, marks) = (track.pattern(), join_marks(marks.into_iter().chain(rules)));
        let [wave, number] = [wave, track.number].map(|number| number.to_string());
        let [from, to] = [step.from, step.to].map(Option::unwrap_or_default);
        data +=
            &shell.call(["add_step", "Add-Step"], [&wave, step.action.name(), &number, from, to, &state, &marks])?;
    }
    Ok(data)
}

fn join_marks<'a>(marks: impl IntoIterator<Item = (bool, &'a str)>) -> String {
    Vec::from_iter(marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark))).join(" ")
}

impl Track {
    fn new(problem: &Problem, id: PartitionId, number: usize, steps: &[&StepEntry]) -> Self {
        let partition = &problem.partitions[id];
        let slots = partition.running.iter().map(|running| Slot { node: running.node, holds: true, is_open: false });
        let mut slots: Vec<_> = slots.collect();
        for step in steps {
            match (step.action, step.ids.1, step.ids.2) {
                (Action::Move | Action::Add, from, Some(node)) => {
                    slots.push(Slot { node, holds: false, is_open: from.is_none() })
                }
                (Action::Drop, Some(node), _) => {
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
        if step.action == Action::Swap {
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
        let spell = |argument: &str| match self {
            _ if argument.contains('\0') => {
                Err(Diagnostic::new(format!("no script can pass on {argument:?}, which holds a NUL character")))
            }
            Self::Sfctl => Ok(python_text(argument)),
            Self::PowerShell => Ok(powershell_text(argument)),
        };
        let (function, arguments) =
            (function[self as usize], arguments.into_iter().map(spell).collect::<Result<Vec<_>, _>>()?);
        Ok(match self {
            Self::Sfctl => format!("{function}({})\n", arguments.join(", ")),
            Self::PowerShell => format!("{function} {}\n", arguments.join(" ")),
        })
    }
}

/// Only printable ASCII is written, so the text stays on its line and is safe to show in a terminal.
fn python_text(text: &str) -> String {
    let spell = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.to_string(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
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
