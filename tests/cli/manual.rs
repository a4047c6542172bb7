//! Runs the manual. A page's blocks run in order, in a folder with the shipped files.
//!
//! | Fence | Is |
//! |---|---|
//! | `sh` | Run line by line, without a shell. A line exits with 0, or ends in `# exit status N`. |
//! | `sh no-run` | In need of a cluster or of minutes. The flags of its `quorate` lines are still parsed. |
//! | `json NAME` | Saved as NAME before any command runs. |
//! | `json` | Parsed, and loaded if it is a problem. |
//! | `rust`, `python` | Run as doctests, and by the Python package's tests. |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Folder, Run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(ROOT).join(path);
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    fn all() -> Vec<Self> {
        let manual = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let manual = manual.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
        manual.chain(["README.md".into(), "CHANGELOG.md".into()]).map(Self::read).collect()
    }

    /// The fence and the text of each block.
    fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let to_anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        };
        self.prose().lines().any(|line| line.starts_with('#') && to_anchor(line) == anchor)
    }

    /// Returns how many commands ran.
    fn run(&self) -> usize {
        let folder = Folder::new();
        ["datasets", "examples"].iter().for_each(|name| copy_folder(&Path::new(ROOT).join(name), &folder.path(name)));
        for (name, text) in self.blocks().filter_map(|(fence, text)| Some((fence.strip_prefix("json ")?, text))) {
            folder.write(name, text);
        }
        let (mut place, mut count) = (folder.path(""), 0);
        for (fence, text) in self.blocks() {
            let lines = text.replace("\\\n", " ");
            match fence {
                "sh" => {
                    count += lines.lines().map(|line| run_line(&folder, &mut place, line)).filter(|&ran| ran).count()
                }
                "sh no-run" => lines.lines().for_each(|line| parse_flags(&folder, line)),
                "json" => load_json(text),
                _ => assert!(
                    ["text", "rust", "python"].contains(&fence) || fence.starts_with("json "),
                    "{}: unknown fence `{fence}`",
                    self.path.display()
                ),
            }
        }
        count
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

fn run_line(folder: &Folder, place: &mut PathBuf, line: &str) -> bool {
    let words = shlex::split(line).unwrap();
    let Some((program, arguments)) = words.split_first() else { return false };
    let mut command = match program.as_str() {
        "cd" => {
            place.push(&arguments[0]);
            return false;
        }
        _ if cfg!(windows) && (program != "quorate" || line.contains("python3")) => return false,
        "quorate" => folder.command(""),
        _ => Command::new(program),
    };
    let status = line.split_once("# exit status ").map_or(0, |(_, status)| status.parse().unwrap());
    let run = Run::from(command.args(arguments).current_dir(place).output().unwrap());
    assert_eq!(run.code, Some(status), "{line}\n{}{}", run.stdout, run.stderr);
    true
}

/// If `line` calls `quorate` without a shell's help, its flags must exist and take their values.
fn parse_flags(folder: &Folder, line: &str) {
    let call = line.split(['#', '|', '>']).next().unwrap().trim();
    if let Some(arguments) = call.strip_prefix("quorate ").filter(|arguments| !arguments.contains('$')) {
        folder.run(&format!("{arguments} --help"), 0);
    }
}

fn load_json(text: &str) {
    let value: serde_json::Value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {text}"));
    if value["nodes"].is_array() && value["services"].is_array() {
        quorate::load_text(text).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn every_example_runs() {
    let pages = Page::all();
    let commands: usize = std::thread::scope(|scope| {
        let runs: Vec<_> = pages.iter().map(|page| scope.spawn(|| page.run())).collect();
        runs.into_iter().map(|run| run.join().unwrap()).sum()
    });
    assert!(commands >= 40);
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let prose = page.prose();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').map_or((link, None), |(file, anchor)| (file, Some(anchor)));
            let target = if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
            if !target.exists() || anchor.is_some_and(|anchor| !Page::read(&target).has_anchor(anchor)) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_example_plan_is_an_optimum_of_the_example_problem() {
    let folder = Folder::new();
    for (name, page) in [("problem.json", "docs/problem-file.md"), ("plan.json", "docs/plan-file.md")] {
        folder.write(name, Page::read(page).blocks().find(|(fence, _)| *fence == "json").unwrap().1);
    }
    folder.run("check problem.json plan.json", 0);
    assert_eq!(folder.run("solve problem.json --json", 0).json()["objectives"], folder.json("plan.json")["objectives"]);
}
