use crate::support::Folder;

/// The text of each block of `language` in a Markdown page.
fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

#[test]
fn the_example_plan_is_an_optimum_of_the_example_problem() {
    let folder = Folder::new();
    folder.write("problem.json", blocks(include_str!("../../docs/problem-file.md"), "json").next().unwrap());
    folder.write("plan.json", blocks(include_str!("../../docs/plan-file.md"), "json").next().unwrap());
    folder.run("check problem.json plan.json", 0);
    assert_eq!(folder.run("solve problem.json --json", 0).json()["objectives"], folder.json("plan.json")["objectives"]);
}

#[test]
fn every_command_on_the_commands_page_succeeds() {
    let folder = Folder::new();
    let lines = blocks(include_str!("../../docs/commands.md"), "sh").flat_map(str::lines);
    let runs = lines.filter_map(|line| line.strip_prefix("quorate ")).map(|arguments| folder.run(arguments, 0));
    assert!(runs.count() >= 10);
}

#[test]
fn every_command_in_the_readme_succeeds() {
    let folder = Folder::new();
    let examples = shlex::try_quote(concat!(env!("CARGO_MANIFEST_DIR"), "/datasets/examples")).unwrap();
    let lines = blocks(include_str!("../../README.md"), "sh").flat_map(str::lines);
    let commands = lines.filter_map(|line| line.strip_prefix("quorate "));
    let runs: Vec<_> = commands.map(|line| folder.run(&line.replace("datasets/examples", &examples), 0)).collect();
    assert_eq!(runs.len(), 4);
}
