//! What is timed on each case.

use std::env;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use quorate::formats::plan_file::Moment;
use serde::Deserialize;

use crate::cases::{Case, Recipe};
use crate::process::Usage;

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(3);

/// A step's name and its arguments. `--time-limit` comes last, without its value.
type Line = (&'static str, &'static str);

const ON_EVERY_CASE: [Line; 20] = [
    ("check", "check problem.json"),
    ("solve", "solve problem.json -o plan.json --time-limit"),
    ("check plan", "check problem.json plan.json"),
    ("minimize peak", "solve problem.json --minimize peak -o peak.json --time-limit"),
    ("minimize nodes", "solve problem.json --minimize nodes -o nodes.json --time-limit"),
    ("minimize imbalance", "solve problem.json --minimize imbalance -o imbalance.json --time-limit"),
    ("backend ilp", "solve problem.json --backend ilp -o ilp.json --time-limit"),
    ("backend sat", "solve problem.json --backend sat -o sat.json --time-limit"),
    ("certify", "solve problem.json --certificate proof.json -o certified.json --time-limit"),
    ("verify", "verify problem.json certified.json proof.json --time-limit"),
    ("why", "why problem.json plan.json --service fabric:/App/Svc0 --node n1 --time-limit"),
    ("admit", "admit problem.json newcomer.json --time-limit"),
    ("advance", "advance problem.json plan.json -o next.json"),
    ("schedule", "schedule problem.json plan.json --allow-exposure -o waves.json --time-limit"),
    ("resilience", "resilience problem.json plan.json --time-limit"),
    ("size", "size problem.json --time-limit"),
    ("report", "report problem.json plan.json -o report.html"),
    ("export", "export problem.json -o model.mps --time-limit"),
    ("bench", "bench problem.json --scheduler first-fit --no-cache --time-limit"),
    ("batch", "batch problem.json -o batch --time-limit"),
];

const ON_ROUTINE_CASES: [Line; 7] = [
    ("import", "import ClusterConfig.json ApplicationManifest.xml -o imported.json"),
    ("multicluster status", "multicluster status regions.json"),
    ("multicluster plan", "multicluster plan regions.json --to a,b --allow-exposure --time-limit"),
    ("multicluster inject", "multicluster inject a,b regions.json --channel channel.json"),
    ("schema", "schema problem"),
    ("completions", "completions bash"),
    ("man", "man"),
];

pub(crate) struct Step {
    pub(crate) name: &'static str,
    pub(crate) command: Command,
    arguments: Vec<String>,
}

/// The steps whose names hold `filter`, and those that write what they read.
pub(crate) fn choose(case: &Case, filter: &str) -> Result<Vec<Step>> {
    let mut steps = Vec::from(ON_EVERY_CASE.map(Step::of_quorate));
    if let Recipe::Routine { nodes, partitions } = case.recipe {
        steps.push(Step::of_quorate(("generate", &format!("generate --nodes {nodes} --partitions {partitions}"))));
        steps.extend(ON_ROUTINE_CASES.map(Step::of_quorate));
    }
    steps.push(Step::of_calls("library", Command::new(env::current_exe()?), &["--library"]));
    if let Some(python) = find_python() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/commands/calls.py");
        steps.push(Step::of_calls("python", python, &[script, &TIME_LIMIT.as_secs().to_string()]));
    }
    let chosen = steps.iter().filter(|step| step.name.contains(filter));
    let files: Vec<String> = chosen.flat_map(|step| step.arguments.clone()).collect();
    steps.retain(|step| step.name.contains(filter) || step.output().is_some_and(|file| files.contains(file)));
    Ok(steps)
}

fn find_python() -> Option<Command> {
    let python = || Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
    let status = python().args(["-c", "import quorate"]).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success()).then(python)
}

impl Step {
    fn of_quorate((name, line): (&'static str, &str)) -> Self {
        let arguments: Vec<String> = line.split(' ').map(String::from).collect();
        let mut command = Command::new(env::var_os("QUORATE").unwrap_or(env!("CARGO_BIN_EXE_quorate").into()));
        command.args(&arguments).args(line.ends_with("--time-limit").then(|| TIME_LIMIT.as_secs().to_string()));
        Self { name, command, arguments }
    }

    /// A program that times its own calls, and reports them on standard error.
    fn of_calls(name: &'static str, mut command: Command, arguments: &[&str]) -> Self {
        command.args(arguments);
        Self { name, command, arguments: Vec::new() }
    }

    fn output(&self) -> Option<&String> {
        self.arguments.iter().skip_while(|word| *word != "-o").nth(1)
    }

    /// How the step ended, and by how much it overran its limit.
    pub(crate) fn describe(&self, usage: &Usage, folder: &Path) -> Result<String> {
        let verb = self.arguments.first().map(String::as_str);
        let plan = self.output().filter(|_| verb == Some("solve")).and_then(|file| File::open(folder.join(file)).ok());
        let last_message = usage.messages.lines().rfind(|line| !line.starts_with(' ')).unwrap_or_default();
        let mut result = match (usage.exit_code, plan) {
            (None, _) => "DID NOT END".into(),
            (_, Some(plan)) => serde_json::from_reader::<_, Course>(BufReader::new(plan))?.describe(),
            (Some(0), _) if verb.is_none() => last_message.into(),
            (Some(code @ (0 | 1 | 3)), _) => format!("exit {code}"),
            (Some(code), _) => format!("exit {code}: {last_message}"),
        };
        // `bench` gives the limit to the optimum and to the scheduler, each.
        let limit = TIME_LIMIT * if verb == Some("bench") { 2 } else { 1 };
        if self.arguments.last().is_some_and(|word| word == "--time-limit") && usage.wall > limit.mul_f64(1.02) {
            result += &format!("; {:.2} s OVER", (usage.wall - limit).as_secs_f64());
        }
        Ok(result)
    }
}

/// What a plan says of its run.
#[derive(Deserialize)]
struct Course {
    status: String,
    #[serde(default)]
    history: Vec<Moment>,
}

impl Course {
    fn describe(&self) -> String {
        let mut legal = self.history.iter().filter_map(|moment| Some((moment, moment.value.as_ref()?)));
        let Some(first) = legal.next() else { return self.status.clone() };
        let (last, value) = legal.next_back().unwrap_or(first);
        format!(
            "{}: legal at {:.3} s, {} {value} >= {} at {:.3} s",
            self.status, first.0.seconds, last.objective, last.bound, last.seconds
        )
    }
}
