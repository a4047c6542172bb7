use serde_json::{Value, json};

use crate::{Desk, grid, stateful};

fn supposed(desk: &Desk, flags: &str) -> Value {
    desk.quorate(&format!("solve problem.json --json {flags}")).exits(0).json()["whatIf"].take()
}

#[test]
fn a_name_stands_for_a_node_a_domain_or_a_type() {
    let mut nodes = grid(3);
    nodes[8]["type"] = "U0".into();
    let desk = Desk::with(nodes, vec![stateful("Cart", 1, &["n11"])]);
    assert_eq!(
        supposed(&desk, "--down fd:/0 --drain n11,n12"),
        json!({"down": ["n00", "n01", "n02"], "drain": ["n11", "n12"]})
    );
    assert_eq!(supposed(&desk, "--drain U1 --drain type:U0"), json!({"drain": ["n01", "n11", "n21", "n22"]}));
    desk.quorate("solve problem.json --down U0").exits(2).says("`ud:U0` or `type:U0`");
    desk.quorate("solve problem.json --down n111").exits(2).says("did you mean `n11`");
    desk.quorate("solve problem.json --add-nodes 2").exits(2).says("`Any=2`");
    desk.quorate("solve problem.json --add-nodes Any=many").exits(2).says("how many");
}

#[test]
fn added_nodes_fill_the_emptiest_domains_or_the_one_named() {
    let desk = Desk::with(grid(2)[..3].to_vec(), vec![]);
    let added = supposed(&desk, "--add-nodes 1 --add-nodes Any=2@fd:/new")["addNodes"].take();
    let place = |at: usize| format!("{} {}", added[at]["faultDomain"], added[at]["upgradeDomain"]).replace('"', "");
    assert_eq!([0, 1, 2].map(place), ["fd:/1 U1", "fd:/new U0", "fd:/new U1"]);
    assert_eq!((&added[2]["name"], &added[2]["capacities"]), (&json!("new-Any-3"), &json!({"M": 10})));
}

#[test]
fn every_command_sees_the_cluster_that_the_plan_supposed() {
    let desk = Desk::with(grid(1), vec![stateful("Cart", 1, &["n00"])]);
    desk.quorate("solve problem.json --drain n00").exits(1);
    desk.quorate("solve problem.json --drain n00 --add-nodes 1 -o plan.json").exits(0);
    desk.quorate("check problem.json plan.json").exits(0);
    desk.quorate("schedule problem.json plan.json").exits(0).says(r#""new-Any-1""#);
    desk.quorate("resilience problem.json plan.json").exits(1).says("new-Any-1");
    desk.quorate("report problem.json plan.json").exits(0).says("What if: n00 draining; new-Any-1 added");
}
