//! Both scripts, run against a stand-in for the cluster.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::{Desk, Ran, grid, stateful};

const ODD_NODE: &str = "-x '\"$(touch run)`touch run` ‘; * [a] \\ é\u{1b}[2J";
const ODD_SERVICE: &str = "fabric:/App/'; touch run; ’\n$x @y";

#[derive(Clone, Copy)]
enum Shell {
    Bash,
    PowerShell,
}

struct Cluster {
    desk: Desk,
    shell: Shell,
    partitions: usize,
}

fn guid(partition: usize) -> String {
    format!("00000000-0000-4000-8000-{partition:012}")
}

/// A partition's replicas as sfctl lists them, in order.
fn rows(service: &Value, replicas: &Value) -> String {
    let row = |replica: &Value| {
        let secondary = if service["kind"] == "stateful" { "ActiveSecondary" } else { "None" };
        let role = if replica["primary"] == true { "Primary" } else { secondary };
        format!("Ready\t{role}\t{}", replica["node"].as_str().unwrap())
    };
    sorted(replicas.as_array().unwrap().iter().map(row))
}

fn sorted(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.map(|line| line + "\n").collect();
    lines.sort();
    lines.concat()
}

impl Cluster {
    /// Each service has one partition, and `planned` has its replicas.
    fn new(shell: Shell, nodes: Vec<Value>, services: Vec<Value>, planned: &[Value]) -> Self {
        let desk = Desk::with(nodes, services.clone());
        let mut layout = Vec::new();
        for (at, (service, replicas)) in services.iter().zip(planned).enumerate() {
            let id = service["name"].as_str().unwrap().trim_start_matches("fabric:/").replace('/', "~");
            let hex: String = id.bytes().map(|byte| format!("{byte:02x}")).collect();
            desk.write(&format!("service-{hex}"), format!("{}\t-5\tNone\n", guid(at)));
            desk.write(&guid(at), rows(service, &service["partitions"][0]["replicas"]));
            desk.write(&format!("planned-{at}"), rows(service, replicas));
            layout.push(
                json!({"service": service["name"], "partition": service["partitions"][0]["id"], "replicas": replicas}),
            );
        }
        desk.write("plan.json", json!({"version": 1, "layout": layout}));
        desk.write("moves", "");
        desk.write("stand-in.ps1", include_str!("stand-in.ps1"));
        // Copied by another process: a file that this one has open for writing cannot be run.
        Ran::of(
            desk.command("cp", "").args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operate/stand-in.sh"), "sfctl"]),
        )
        .exits(0);
        std::fs::set_permissions(desk.path("sfctl"), std::fs::Permissions::from_mode(0o755)).unwrap();
        let script = ["go.sh", "go.ps1"][shell as usize];
        desk.quorate(&format!("schedule problem.json plan.json --allow-exposure -o {script}")).exits(0);
        assert!(!desk.read(script).contains('\u{1b}'));
        Self { desk, shell, partitions: services.len() }
    }

    fn run(&self, flag: &str) -> Ran {
        let mut command = match self.shell {
            Shell::Bash => self.desk.command("bash", &format!("go.sh {flag}")),
            Shell::PowerShell => self.desk.command("pwsh", &format!("-NoProfile -File stand-in.ps1 {flag}")),
        };
        let path = format!("{}:{}", self.desk.0.path().display(), std::env::var("PATH").unwrap());
        let settings = [("QUORATE_POLL", "0"), ("QUORATE_TIMEOUT", "20"), ("NO_COLOR", "1")];
        let ran = Ran::of(command.env("PATH", path).envs(settings).env("POWERSHELL_TELEMETRY_OPTOUT", "1"));
        assert!(!self.desk.path("run").exists() && !ran.out.contains("\u{1b}[2J"));
        ran
    }

    fn moves(&self) -> Vec<String> {
        self.desk.read("moves").lines().map(String::from).collect()
    }

    /// Applies the script, and then again, which must move nothing.
    #[track_caller]
    fn finish(&self, moves: usize) {
        for _ in 0..2 {
            self.run("--apply").exits(0).says("Done.");
            assert_eq!(self.moves().len(), moves, "{:?}", self.moves());
        }
        for at in 0..self.partitions {
            let replicas = sorted(self.desk.read(&guid(at)).lines().map(String::from));
            assert_eq!(replicas, self.desk.read(&format!("planned-{at}")));
        }
    }
}

/// Moves of each kind and a swap, one of them with constraints ignored, under names that a shell could mistake.
fn mixed(shell: Shell) -> Cluster {
    let mut nodes = grid(3);
    nodes[1]["name"] = ODD_NODE.into();
    let web = json!({"name": "fabric:/App/Web", "kind": "stateless", "target": 2, "domainRule": "none",
        "policies": [{"kind": "multiple-per-node"}], "partitions": [{"id": guid(1), "replicas": [{"node": "n20"}, {"node": "n20"}]}]});
    let services = vec![stateful(ODD_SERVICE, 1, &["n00", "n11", "n22"]), web, stateful("Lone", 1, &[ODD_NODE])];
    let planned = [
        json!([{"node": ODD_NODE, "from": "n00"}, {"node": "n10", "from": "n11"}, {"node": "n22", "from": "n22", "primary": true}]),
        json!([{"node": "n20", "from": "n20"}, {"node": "n21", "from": "n20"}]),
        json!([{"node": "n12", "from": ODD_NODE, "primary": true}]),
    ];
    Cluster::new(shell, nodes, services, &planned)
}

fn prints_then_applies_and_carries_on_after_a_failure(shell: Shell) {
    let cluster = mixed(shell);
    cluster.run("").exits(0).says("Wave 3 of 3").says("move fabric:/App/Web").says("Nothing was changed");
    assert!(!cluster.desk.path("calls").exists());
    cluster.desk.write("refuse-1", "(FABRIC_E_LOADBALANCER_NOT_READY) try again");
    cluster.desk.write("refuse-4", "ConstraintNotSatisfied");
    cluster.run("--apply").exits(1).says("ConstraintNotSatisfied");
    assert_eq!(cluster.moves().len(), 3);
    cluster.finish(5);
    assert_eq!(cluster.moves().iter().filter(|line| line.ends_with("ignoring")).count(), 1);
}

fn moves_nothing_if_a_replica_is_elsewhere(shell: Shell) {
    let cluster = mixed(shell);
    cluster.desk.write(&guid(2), "Ready\tPrimary\tn02\n");
    cluster.run("--apply").exits(1).says("Lone partition 0 is not where the plan");
    assert_eq!(cluster.moves().len(), 0);
}

fn sends_a_bystander_away_only_once(shell: Shell) {
    let nodes = (0..).zip([6, 12, 2]).map(|(at, size)| json!({"name": format!("n{at}"), "capacities": {"M": size}}));
    let services = vec![stateful("a", 6, &["n0"]), stateful("b", 6, &["n1"]), stateful("small", 2, &["n1"])];
    let planned = [("n0", "n1"), ("n1", "n0"), ("n1", "n1")]
        .map(|(from, to)| json!([{"node": to, "from": from, "primary": true}]));
    Cluster::new(shell, nodes.collect(), services, &planned).finish(4);
}

fn steers_what_the_cluster_rebuilt_by_itself(shell: Shell) {
    let mut nodes = grid(3);
    nodes[0]["state"] = "down".into();
    let mut surplus = stateful("Surplus", 1, &["n01", "n12"]);
    surplus["target"] = 1.into();
    let planned = [
        json!([{"node": "n11", "from": "n11", "primary": true}, {"node": "n20"}]),
        json!([{"node": "n12", "from": "n12", "primary": true}]),
    ];
    let cluster = Cluster::new(shell, nodes, vec![stateful("Cart", 1, &["n00", "n11"]), surplus], &planned);
    cluster.desk.write(&guid(0), "Ready\tActiveSecondary\tn11\nReady\tPrimary\tn02\n");
    cluster.desk.write(&format!("{}.next", guid(1)), "Ready\tPrimary\tn12\n");
    cluster.finish(2);
}

macro_rules! in_both_shells {
    ($($test:ident),*) => {
        mod bash {
            $(#[test] fn $test() { super::$test(super::Shell::Bash) })*
        }
        mod powershell {
            $(#[test] #[ignore = "needs PowerShell; .ci/browser.sh runs it"] fn $test() { super::$test(super::Shell::PowerShell) })*
        }
    };
}

in_both_shells!(
    prints_then_applies_and_carries_on_after_a_failure,
    moves_nothing_if_a_replica_is_elsewhere,
    sends_a_bystander_away_only_once,
    steers_what_the_cluster_rebuilt_by_itself
);

#[test]
fn a_wave_that_does_not_end_stops_the_script() {
    let cluster = mixed(Shell::Bash);
    cluster.desk.write(&guid(2), "InBuild\tIdleSecondary\tn02\n");
    cluster.desk.write("go.sh", cluster.desk.read("go.sh").replace("${QUORATE_TIMEOUT:-3600}", "0"));
    cluster.run("--apply").exits(1).says("not done after 0 s");
    assert!(cluster.moves().len() <= 2);
}

#[test]
#[ignore = "needs the real sfctl; .ci/browser.sh runs it"]
fn the_real_sfctl_has_every_flag_that_the_script_uses() {
    let cluster = mixed(Shell::Bash);
    cluster.finish(5);
    let mut used = std::collections::BTreeMap::<_, Vec<_>>::new();
    for call in cluster.desk.read("calls").split_terminator("\0\n") {
        let words: Vec<_> = call.split('\0').collect();
        let flags = words.iter().filter(|word| word.starts_with("--")).filter_map(|word| word.split('=').next());
        used.entry(words[..2].join(" ")).or_default().extend(flags.map(String::from));
    }
    assert_eq!(used.len(), 5);
    for (command, flags) in used {
        let help =
            Ran::of(cluster.desk.command("sfctl", &format!("{command} --help")).env("HOME", cluster.desk.0.path()));
        let help = help.exits(0).out;
        let lines = || help.lines().filter(|line| line.starts_with("    --"));
        let flag_of = |line: &str| line.split_whitespace().next().unwrap().to_owned();
        assert!(flags.iter().all(|flag| lines().any(|line| flag_of(line) == *flag)), "{command}: {flags:?}");
        assert!(
            lines().filter(|line| line.contains("[Required]")).all(|line| flags.contains(&flag_of(line))),
            "{command}"
        );
        assert!(!command.contains("move") || help.contains("--ignore-constraints"));
    }
}
