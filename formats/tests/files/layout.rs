use quorate_formats::layout::{Fit, from_entries, to_entries};
use quorate_formats::{Source, json, problem_file};
use quorate_models::{Layout, NodeId, Problem, Rule, check};

fn problem() -> Problem {
    let text = r#"{"version": 1, "settings": {"domainRule": "none"},
      "nodes": [{"name": "a"}, {"name": "b"}, {"name": "c"}, {"name": "d"}],
      "services": [
        {"name": "db", "kind": "stateful", "target": 2,
         "partitions": [{"id": "0", "replicas": [{"node": "a", "primary": true}, {"node": "b"}]}]},
        {"name": "web", "kind": "stateless", "target": 3, "policies": [{"kind": "multiple-per-node"}],
         "partitions": [{"id": "0", "replicas": [{"node": "a", "load": {"M": 1}}, {"node": "b"}, {"node": "a", "load": {"M": 9}}]}]}
      ]}"#;
    problem_file::read(&Source::new("p.json", text)).unwrap().0
}

/// Reads a layout that gives only the replicas of `db`.
fn read(replicas: &str, fit: Fit) -> Result<Layout, String> {
    let source =
        Source::new("plan.json", format!(r#"[{{"service": "db", "partition": 0, "replicas": [{replicas}]}}]"#));
    from_entries(&problem(), &json::read::<Vec<_>>(&source).unwrap(), fit).map_err(|finding| finding.to_string())
}

#[test]
fn replicas_that_share_a_node_keep_their_identity() {
    let problem = problem();
    let mut layout = Layout::today(&problem);
    layout.placements[1].reverse();
    layout.placements[1][0].node = NodeId(3);
    let mut entries = to_entries(&problem, &layout);
    let instances = entries.iter().flat_map(|entry| &entry.replicas).map(|replica| replica.instance);
    assert_eq!(instances.collect::<Vec<_>>(), [None, None, Some(1), None, Some(0)]);
    entries.reverse();
    assert_eq!(from_entries(&problem, &entries, Fit::Exact).unwrap(), layout);
}

#[test]
fn the_checker_gets_to_see_a_wrong_origin_and_a_missing_partition() {
    for from in ["c", "nowhere", "a"] {
        let replicas = format!(r#"{{"node": "a", "from": "a", "primary": true}}, {{"node": "d", "from": "{from}"}}"#);
        let layout = read(&replicas, Fit::ToCheck).unwrap();
        assert!(layout.placements[1].is_empty());
        let violations = check(&problem(), &layout).violations;
        assert!(violations.iter().any(|found| (found.rule, found.node) == (Rule::Survival, Some(NodeId(3)))));
        assert!(
            read(&replicas, Fit::Exact).unwrap_err().starts_with("layout[0].replicas[1].from: db has no such replica")
        );
    }
}

#[test]
fn an_exact_fit_lists_every_partition_once_on_known_nodes() {
    assert_eq!(read("", Fit::Exact).unwrap_err(), "layout: web is missing");
    assert!(read(r#"{"node": "z"}"#, Fit::ToCheck).unwrap_err().contains("no node named `z`"));
    let problem = problem();
    let entries = to_entries(&problem, &Layout::today(&problem));
    let twice = from_entries(&problem, &[&entries[..], &entries[..1]].concat(), Fit::Exact);
    assert_eq!(twice.unwrap_err().to_string(), "layout[2]: db is listed twice");
}

#[test]
fn a_loose_fit_takes_a_plan_that_was_partly_carried_out() {
    let stale = r#"{"node": "c", "from": "gone"}, {"node": "b", "from": "d", "primary": true}, {"node": "gone"}"#;
    let (problem, layout) = (problem(), read(stale, Fit::Loose).unwrap());
    let replicas: Vec<_> = layout.placements[0].iter().map(|replica| (replica.node.0, replica.origin)).collect();
    assert_eq!(replicas, [(2, Some(0)), (1, Some(1))]);
    assert_eq!(check(&problem, &layout).violations, []);
}
