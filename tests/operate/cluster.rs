//! A script, and the stand-in gateway that it runs against.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::{Desk, Ran};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operate");

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shell {
    Bash,
    PowerShell,
}

pub(crate) struct Cluster {
    pub(crate) desk: Desk,
    shell: Shell,
    gateway: Child,
    endpoint: String,
}

/// The settings of a cluster whose balancer is held, with those of `more`.
pub(crate) fn held(mut more: Value) -> Value {
    more["parameters"] = json!({"MinLoadBalancingInterval": "31536000", "ConstraintCheckEnabled": "False"});
    more
}

impl Cluster {
    /// Schedules `plan.json` with `flags`, which must give the exit status `code`, and starts `problem.json`'s cluster.
    pub(crate) fn new(shell: Shell, desk: Desk, (flags, code): (&str, i32), settings: Value) -> Self {
        let script = ["go.sh", "go.ps1"][shell as usize];
        desk.quorate(&format!("schedule problem.json plan.json {flags} -o {script} --write-plan end.json")).exits(code);
        assert!(desk.read(script).bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
        desk.write("settings.json", settings);
        let real = if desk.path("real.json").exists() { "real.json" } else { "problem.json" };
        let mut command = desk.command("python3", "-B");
        command.args([&format!("{HERE}/gateway.py"), real, "settings.json"]);
        let mut gateway = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(gateway.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let cluster = Self { desk, shell, gateway, endpoint: format!("http://127.0.0.1:{port}") };
        std::fs::create_dir(cluster.desk.path(".sfctl")).unwrap();
        cluster
            .desk
            .write(".sfctl/config", format!("[servicefabric]\nendpoint = {}\nsecurity = none\n", cluster.endpoint));
        cluster
    }

    /// Runs the script with `flags`, spelt as for Bash.
    pub(crate) fn run(&self, flags: &str) -> Ran {
        let flags = format!("--poll 0.05 --timeout 30 {flags}");
        let mut command = self.desk.command("bash", &format!("go.sh {flags}"));
        if self.shell == Shell::PowerShell {
            let spell = |word: &str| match word.strip_prefix("--") {
                Some(name @ ("poll" | "timeout" | "patience")) => format!("-{name}Seconds"),
                Some(name) => format!("-{}", name.replace('-', "")),
                None => word.into(),
            };
            let flags = Vec::from_iter(flags.split_whitespace().map(spell)).join(" ");
            let connect =
                format!("Import-Module '{HERE}/ServiceFabric.psm1'; Connect-ServiceFabricCluster {}", self.endpoint);
            command = self.desk.command("pwsh", "-NoProfile -Command");
            command.arg(format!("{connect}; try {{ ./go.ps1 {flags} }} catch {{ Write-Host \"$_\"; exit 1 }}"));
        }
        let quiet =
            [("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off"), ("no_proxy", "127.0.0.1")];
        let ran = Ran::of(command.env("HOME", self.desk.0.path()).envs(quiet));
        assert!(!self.desk.path("run").exists() && !(ran.out.clone() + &ran.err).contains('\u{1b}'));
        ran
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().proxy(None).build().into()
    }

    pub(crate) fn state(&self) -> Value {
        let mut reply = Self::agent().get(format!("{}/test", self.endpoint)).call().unwrap();
        serde_json::from_reader(reply.body_mut().as_reader()).unwrap()
    }

    pub(crate) fn set(&self, settings: Value) {
        Self::agent().post(format!("{}/test", self.endpoint)).send(settings.to_string()).unwrap();
    }

    /// The calls that changed the cluster or were refused.
    pub(crate) fn log(&self) -> Vec<String> {
        serde_json::from_value(self.state()["log"].take()).unwrap()
    }

    /// Applies the script, which must end in the schedule's layout; and then again, which must change nothing.
    #[track_caller]
    pub(crate) fn finish(&self, flags: &str) -> Vec<String> {
        self.run(&format!("--apply {flags}")).exits(0).says("Done.");
        let log = self.log();
        let replicas = |entry: &Value| {
            let replicas = entry["replicas"].as_array().unwrap().iter();
            let mut rows: Vec<_> =
                replicas.map(|one| (one["node"].as_str().unwrap().to_owned(), one["primary"] == true)).collect();
            rows.sort();
            rows
        };
        let planned = Vec::from_iter(self.desk.json("end.json")["layout"].as_array().unwrap().iter().map(replicas));
        assert_eq!(self.state()["layout"], json!(planned), "{log:?}");
        self.run("--apply").exits(0).says("Done.");
        assert_eq!(self.log(), log);
        log
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.gateway.stdin.take());
        self.gateway.wait().unwrap();
    }
}
