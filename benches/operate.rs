//! Schedule, resilience and report at 1,000 nodes and about 110,000 replicas, and a change over three clusters.
//!
//! Each runs once, as some take many seconds. An argument selects those whose name holds it.

use std::io::Write;
use std::time::{Duration, Instant};

use quorate::models::{Name, NodeState};
use quorate::operate::multicluster::{ChangeOptions, GossipOptions, plan_change, read_network};
use quorate::operate::{self, ResilienceOptions, Room, ScheduleOptions};
use quorate::{Family, Options, Problem};

fn main() -> anyhow::Result<()> {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for (name, family) in [("routine", Family::Routine), ("outage", Family::Outage), ("tight", Family::Tight)] {
        if name.contains(&filter) {
            measure_plan(name, family)?;
        }
    }
    if "multicluster".contains(&filter) {
        measure_change("add a third cluster", &["a", "b"], &["a", "b", "c"])?;
        measure_change("remove the third cluster", &["a", "b", "c"], &["a", "b"])?;
        measure_change("swap one cluster for another", &["a", "b"], &["a", "c"])?;
    }
    Ok(())
}

fn time(name: &str, work: impl FnOnce() -> anyhow::Result<String>) -> anyhow::Result<()> {
    let started = Instant::now();
    let result = work()?;
    Ok(writeln!(std::io::stdout(), "{name:32}{:6.2} s  {result}", started.elapsed().as_secs_f64())?)
}

fn within(seconds: u64) -> Options {
    Options { time_limit: Duration::from_secs(seconds), ..Options::default() }
}

fn exposing() -> ScheduleOptions {
    ScheduleOptions { allow_exposure: true, ..ScheduleOptions::default() }
}

fn measure_plan(name: &str, family: Family) -> anyhow::Result<()> {
    let problem = Problem::new(quorate::generate(family, 1_000, 30_000, 2)?)?;
    let plan = quorate::solve(&problem, &within(5))?;
    let layout = plan.layout.as_ref().ok_or_else(|| anyhow::anyhow!("{name} has no layout"))?;
    time(&format!("{name}: schedule"), || {
        let schedule = operate::schedule(&problem, layout, &exposing())?;
        let marked = schedule.steps().filter(|step| step.is_forced()).count();
        Ok(format!("{} steps, {marked} of them marked, in {} waves", schedule.steps().count(), schedule.waves.len()))
    })?;
    time(&format!("{name}: report"), || {
        Ok(format!("{:.1} MB", operate::render_report(&problem, Some(&plan), &exposing())?.len() as f64 / 1e6))
    })?;
    let whole = ResilienceOptions::default();
    for (part, options) in [("quorum", ResilienceOptions { quorum_only: true, ..whole.clone() }), ("resilience", whole)]
    {
        time(&format!("{name}: {part}"), || {
            let scenarios = operate::resilience(&problem, layout, &options)?.scenarios;
            let unknown = scenarios.iter().filter(|scenario| scenario.harm.room == Room::Unknown).count();
            Ok(format!("{} losses, room unknown for {unknown}", scenarios.len()))
        })?;
    }
    Ok(())
}

/// Three clusters of 300 nodes, with a load that two of them can hold.
fn measure_change(name: &str, from: &[&str], to: &[&str]) -> anyhow::Result<()> {
    let ids = |list: &[&str]| list.iter().copied().map(Name::from).collect::<Vec<_>>();
    let mut description = quorate::generate(Family::Empty, 600, 20_000, 2)?;
    let pattern = description.nodes[..300].to_vec();
    description.nodes.clear();
    for cluster in ["a", "b", "c"] {
        description.nodes.extend(pattern.iter().cloned().map(|mut node| {
            (node.name, node.cluster) = (format!("{cluster}-{}", node.name).into(), Some(cluster.into()));
            node.state = if from.contains(&cluster) { NodeState::Up } else { NodeState::Down };
            node
        }));
    }
    description.multi_cluster.default = Some(ids(from));
    description.settings.cluster_move_cost = Some(10.0);
    let empty = Problem::new(description)?;
    let layout = quorate::solve(&empty, &within(10))?.layout.ok_or_else(|| anyhow::anyhow!("no first layout"))?;
    let today = Problem::new(quorate::advance(&empty, &layout))?;
    time(name, || {
        let (gossip, now) = (GossipOptions::default(), jiff::Timestamp::now());
        let options = ChangeOptions { solver: within(25), schedule: exposing(), gossip, now };
        let runbook = plan_change(&today, &read_network(Some(&today.description), None, None)?, &ids(to), &options)?;
        let (status, schedule) = (runbook.outcome.status.name(), runbook.schedule);
        let exposed = schedule.steps().filter(|step| step.exposed).count();
        Ok(format!("{status}, {} steps in {} waves, {exposed} exposed", schedule.steps().count(), schedule.waves.len()))
    })
}
