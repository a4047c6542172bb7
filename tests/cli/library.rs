use quorate::formats::problem_file;
use quorate::models::description::Partitions;
use quorate::{Cost, Description, Family, Fit, Layout, Objective, Options, Plan, Problem, Rule, Source};

fn shop() -> Problem {
    quorate::load_text(include_str!("../../datasets/examples/shop.json")).unwrap().problem
}

#[test]
fn a_plan_survives_its_file() {
    let problem = shop();
    let plan = quorate::solve(&problem, &Options { max_move_cost: Some(Cost(25)), ..Options::default() }).unwrap();
    let text = plan.to_json(&problem);
    let read = Plan::from_json(&problem, &Source::new("plan.json", &text), Fit::Exact).unwrap();
    assert_eq!((&read.layout, &read.objectives, read.max_move_cost), (&plan.layout, &plan.objectives, Some(Cost(25))));
    assert!(!read.history.is_empty());
    assert_eq!(read.to_json(&problem), text);

    let bare = Source::new("layout.json", quorate::layout_to_json(&problem, plan.layout.as_ref().unwrap()));
    assert_eq!(quorate::layout_from_json(&problem, &bare, Fit::Exact).ok(), plan.layout);
}

#[test]
fn a_plan_for_a_different_problem_is_refused_with_the_first_difference() {
    let problem = shop();
    let source = Source::new("plan.json", quorate::solve(&problem, &Options::default()).unwrap().to_json(&problem));
    let read_after = |change: fn(&mut Description)| {
        let mut description = (*problem.description).clone();
        change(&mut description);
        let read = quorate::read_plan(Problem::new(description).unwrap(), &source, Fit::Exact);
        read.err().map(|error| error.message().replace("the plan was made for a different problem: ", ""))
    };
    assert_eq!(read_after(|problem| problem.nodes.reverse()), None);
    assert_eq!(read_after(|problem| problem.nodes[2].fault_domain = None).unwrap(), "the node `node2` has changed");
    assert_eq!(read_after(|problem| drop(problem.services.pop())).unwrap(), "the service `fabric:/Shop/Logs` is gone");
    assert_eq!(read_after(|problem| problem.metrics.clear()).unwrap(), "the section `metrics` has changed");
    let repartitioned = read_after(|problem| problem.services[3].partitions = Partitions::Count(2));
    assert_eq!(repartitioned.unwrap(), "the service `fabric:/Shop/Search` has changed");
}

#[test]
fn a_generated_problem_is_valid_at_any_size_and_depends_only_on_its_arguments() {
    for family in Family::ALL {
        for (nodes, partitions) in [(3, 1), (7, 20), (16, 60), (50, 200)] {
            let text = |seed| problem_file::to_string(&quorate::generate(family, nodes, partitions, seed).unwrap());
            let problem = quorate::load_text(&text(1)).unwrap().problem;
            assert!(problem.nodes.len() >= nodes && problem.partitions.len() >= partitions);
            assert!(text(1) == text(1) && text(1) != text(2), "{family}");
        }
    }
}

#[test]
fn each_family_breaks_what_it_is_meant_to() {
    let today = |family| {
        let problem = Problem::new(quorate::generate(family, 60, 600, 3).unwrap()).unwrap();
        let report = quorate::check(&problem, &Layout::today(&problem), None).report;
        let mut rules: Vec<_> = report.violations.iter().map(|violation| violation.rule).collect();
        rules.sort_unstable();
        rules.dedup();
        (rules, report.values[quorate::Objective::Unplaced] > 0)
    };
    assert_eq!(today(Family::Spike), (vec![Rule::Capacity], false));
    assert_eq!(today(Family::Uncapped), (vec![], false));
    assert_eq!(today(Family::Empty), (vec![], true));
    assert!(today(Family::Outage).0.contains(&Rule::Eligibility));
    assert!(today(Family::Policies).0.contains(&Rule::PreferredPrimary));
}

#[test]
fn only_a_proof_shows_as_no_gap() {
    let today = quorate::models::Values::default().with(Objective::Imbalance, 400).with(Objective::Peak, 400);
    let show = |objective, (value, bound)| {
        quorate::formats::text::format_gap(quorate::Measured { objective, value, bound }.gap(&today))
    };
    let gaps = [(0, 0), (8, 6), (100, 93), (1_000_001, 1_000_000)].map(|pair| show(Objective::Peak, pair));
    assert_eq!(gaps, ["0%", "25.00%", "7.00%", "0.01%"]);
    assert_eq!([(8, 6), (800, 600)].map(|pair| show(Objective::Imbalance, pair)), ["0.50%", "25.00%"]);
}
