use serde_json::{Value, json};

use crate::{Desk, Ran, grid, stateful};

const MARKUP: &str = "</script><!--<img src=x onerror=\"document.title='run'\">&amp;";

/// With markup in every kind of name, and `report.html`.
fn marked_up() -> Desk {
    let mut nodes = grid(3);
    let (node, service) = (format!("node{MARKUP}"), format!("service{MARKUP}"));
    nodes[0] = json!({"name": node, "type": MARKUP, "faultDomain": MARKUP, "upgradeDomain": MARKUP, "capacities": {MARKUP: 5}});
    let desk = Desk::with(nodes, vec![stateful(&service, 4, &[&node, "n11"]), stateful("Other", 9, &["n22"])]);
    let mut solve = desk.command(env!("CARGO_BIN_EXE_quorate"), "solve problem.json --report report.html --drain");
    Ran::of(solve.arg(node)).exits(0);
    desk
}

/// What `expression` gives in the loaded page.
fn evaluate(desk: &Desk, expression: &str) -> Value {
    let probe = format!(
        "<script>const all = (css) => [...document.querySelectorAll(css)].map((found) => found.textContent);
        const type = (text) => Object.assign(byId('search'), {{value: text}}).dispatchEvent(new Event('input'));
        document.body.dataset.answer = new TextEncoder().encode(JSON.stringify({expression}));</script>"
    );
    desk.write("probe.html", desk.read("report.html") + &probe);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";
    let mut browser = desk.command(&std::env::var("CHROMIUM").unwrap_or("chromium".into()), flags);
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&desk.path("probe.html").metadata().unwrap()) == 0 {
        // Chromium's sandbox does not start for root.
        browser.arg("--no-sandbox");
    }
    let page = Ran::of(browser.arg(desk.path("probe.html"))).exits(0).says("data-answer=\"").out;
    let bytes = page.split("data-answer=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap().split(',');
    serde_json::from_slice(&bytes.map(|byte| byte.parse().unwrap()).collect::<Vec<u8>>()).unwrap()
}

#[test]
fn the_page_needs_no_network_and_names_bring_no_markup() {
    let page = marked_up().read("report.html");
    assert!(!page.contains("<img") && !page.contains("<!--") && !page.contains("href") && !page.contains("@import"));
    assert!(page.contains("default-src 'none'"));
    assert_eq!(page.matches("<script").count(), page.matches("</script>").count());
}

#[test]
#[ignore = "needs Chromium; .ci/browser.sh runs it"]
fn the_browser_shows_names_as_text_and_finds_a_service() {
    let seen = evaluate(
        &marked_up(),
        "(type('SERVICE'), {title: document.title, images: all('img'), tiles: all('.grid .node'), hits: all('.hit').length,
            gone: all('#found .gone'), remarks: all('header p'), waves: all('.wave summary'), charts: all('svg').length})",
    );
    assert_eq!((&seen["title"], &seen["images"]), (&json!("Quorate report"), &json!([])));
    let tiles = seen["tiles"].as_array().unwrap();
    assert!(tiles.len() == 18 && tiles.contains(&json!("n2290%")) && tiles.contains(&json!(format!("node{MARKUP}0%"))));
    assert_eq!((&seen["hits"], &seen["gone"]), (&json!(4), &json!([format!("node{MARKUP} ★")])));
    assert!(
        seen["remarks"].as_array().unwrap().contains(&json!(format!("Draining: 1 replica has to leave node{MARKUP}")))
    );
    assert_eq!((&seen["waves"], &seen["charts"]), (&json!(["Wave 11 move "]), &json!(1)));
}

#[test]
#[ignore = "needs Chromium; .ci/browser.sh runs it"]
fn the_browser_draws_every_node_of_large_and_bare_clusters() {
    let desk = Desk::new();
    for nodes in [100, 1000] {
        desk.quorate(&format!("generate ragged --nodes {nodes} -o problem.json")).exits(0);
        desk.quorate("report problem.json -o report.html").exits(0);
        assert_eq!(evaluate(&desk, "[all('.grid .node').length, byId('waves').hidden]"), json!([nodes, true]));
    }
    for nodes in [0, 200] {
        let own =
            |at| json!({"name": format!("n{at}"), "faultDomain": format!("fd:/{}/{at}", at % 2), "upgradeDomain": at});
        let desk = Desk::with((0..nodes).map(own).collect(), vec![]);
        desk.quorate("solve problem.json --report report.html").exits(0);
        let expected = json!([2 * nodes, nodes.min(4), ["Nothing changes."]]);
        assert_eq!(evaluate(&desk, "[all('.grid .node').length, all('.axis.row').length, all('#waves p')]"), expected);
    }
}

#[test]
#[ignore = "needs Chromium; .ci/browser.sh runs it"]
fn the_browser_shows_the_causes_of_a_plan_without_a_layout() {
    let desk = Desk::with(grid(1), vec![stateful("Cart", 11, &["n00"])]);
    let cause = json!({"message": MARKUP, "rules": [{"rule": "capacity", "message": "full"}], "remedies": [{"message": "grow"}]});
    desk.write("plan.json", json!({"version": 1, "status": "infeasible", "causes": [cause]}));
    desk.quorate("report problem.json plan.json -o report.html").exits(0);
    let expected = json!([["infeasible"], [MARKUP, "capacityfull", "remedygrow"], ["n00110%"]]);
    assert_eq!(evaluate(&desk, "[all('.badge'), all('.cause > *'), all('.grid .over')]"), expected);
}

#[test]
#[ignore = "needs Chromium; .ci/browser.sh runs it"]
fn the_browser_draws_a_curve_with_its_knee_and_its_budgets_without_a_layout() {
    let services = ["A", "B", "C"].map(|name| stateful(name, 4, &["n00"]));
    let desk = Desk::with(grid(2), services.into());
    desk.quorate("tradeoff problem.json --minimize peak --moves 0,1,2,3 --report report.html").exits(0);
    let seen = evaluate(
        &desk,
        "[all('#curve circle'), all('#curve .knee'), all('#curve .none').length, all('#curve tr').length]",
    );
    let titles = ["0 moves: proved: no legal layout", "1 move: 80%", "2 moves: 40%", "3 moves: 40%"];
    assert_eq!(seen, json!([titles, ["2 moves: 40%"], 1, 5]));
    desk.quorate("report problem.json -o report.html").exits(0);
    assert_eq!(evaluate(&desk, "byId('curve').hidden"), json!(true));
}
