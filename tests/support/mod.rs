//! Runs the built command line in a scratch folder.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder that starts with a copy of each example.
pub(crate) struct Folder(TempDir);

pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn examples() -> Vec<PathBuf> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("datasets/examples")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

/// The text of a file in the checkout.
pub(crate) fn shipped(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for example in examples() {
            fs::copy(&example, folder.path(example.file_name().unwrap())).unwrap();
        }
        folder
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl ToString) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    /// The names in `folder`, in order; none if it is not there.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `quorate` with the words of `arguments`, split as a shell would.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
        command.current_dir(self.0.path()).args(shlex::split(arguments).unwrap());
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        command
    }

    /// Runs `quorate`, which must end with the exit status `code`.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str, code: i32) -> Run {
        let run = Run::from(self.command(arguments).output().unwrap());
        assert_eq!(run.code, Some(code), "quorate {arguments}\n{}{}", run.stdout, run.stderr);
        run
    }

    /// Runs `quorate`, which must refuse with `cause` and print no result.
    #[track_caller]
    pub(crate) fn refuse(&self, arguments: &str, cause: &str) {
        let run = self.run(arguments, 2);
        assert!(
            run.stderr.contains(cause) && run.stdout.is_empty(),
            "quorate {arguments}\n{}{}",
            run.stdout,
            run.stderr
        );
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Standard output must have each of `phrases`, however its columns are padded.
    #[track_caller]
    pub(crate) fn says(&self, phrases: &[&str]) {
        let squeezed = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(squeezed.contains(phrase), "`{phrase}` is not in\n{}", self.stdout);
        }
    }
}
