use std::path::Path;

use proptest::prelude::*;
use quorate_formats::{FileKind, Source, json, problem_file};
use quorate_models::Description;
use serde_json::Value;

const CLEAN: &str = r#"{
  "version": 1,
  "metrics": [
    {"name": "M", "buffer": 0.5}
  ],
  "nodes": [
    {"name": "7", "upgradeDomain": "0", "state": "draining", "properties": {"Os": "1.10", "Ssd": "true"}}
  ],
  "services": [
    {"name": "é", "kind": "stateful", "target": 2, "moveCost": "very-high", "load": {"M": 1000}, "partitions": [
      {"id": "0", "replicas": [{"node": "7", "primary": true}]}
    ]}
  ]
}
"#;

fn read(text: &str) -> Result<Description, String> {
    let read = problem_file::read(&Source::new("p.json", text));
    read.map(|(problem, _)| (*problem.description).clone()).map_err(|error| error.to_string())
}

#[test]
fn a_written_file_reads_back_the_same() {
    assert_eq!(problem_file::to_string(&read(CLEAN).unwrap()), CLEAN);
}

#[test]
fn a_file_as_people_type_it_gives_the_clean_result() {
    let typed = r#"// Our cluster
    { "$schema": "problem.schema.json", "Version": "1", "settings": null,
      "Metrics": [{"NAME": "M", "buffer": "0.5", "overbooking": null},],
      "nodes": [{name: 7, "upgrade_domain": 0, "state": "Draining", "properties": {"Os": 1.10, "Ssd": true, "X": null}}],
      "services": [{"name": '\u00e9', "kind": "STATEFUL", "target": 2.0, "MoveCost": "VeryHigh", "load": {"M": 1e3},
        /* as of Monday */ "partitions": [{"id": 0, "replicas": [{"node": 7, "primary": "True", }]}]}]}"#;
    assert_eq!(read(typed), read(CLEAN));
}

#[test]
fn byte_order_marks_and_utf_16_are_read() {
    let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let [little, big] =
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| marked.encode_utf16().flat_map(order).collect());
    for bytes in [marked.clone().into_bytes(), little, big] {
        assert_eq!(read(&Source::decode(Path::new("p.json"), &bytes).unwrap().text), read(CLEAN));
    }
    let error = Source::decode(Path::new("p.json"), b"{\n\"caf\xe9\"").unwrap_err();
    assert!(error.to_string().starts_with("p.json:2:5: the text is not valid UTF-8"), "{error}");
}

#[test]
fn an_error_has_line_column_place_and_cause() {
    let cases = [
        ("\"target\"", "\"traget\"", "10:39: services[0]: unknown key `traget`\n  help: did you mean `target`?"),
        (
            "\"draining\"",
            "\"drained\"",
            "7:50: nodes[0].state: unknown value `drained`\n  help: did you mean `draining`?",
        ),
        ("\"target\": 2, ", "", "10:5: services[0]: the key `target` is missing"),
        ("\"target\": 2", "\"target\": 2, \"Target\": 3", "10:52: services[0]: the key `target` is given twice"),
        ("\"target\": 2", "\"target\": 2.5", "10:49: services[0].target: expected a whole number, found 2.5"),
        ("1000", "-5", "10:91: services[0].load.M: -5 is negative"),
        ("1000", "99999999999999999999", "10:91: services[0].load.M: 99999999999999999999 is outside the range"),
        ("1000", "5000000000", "10:91: services[0].load.M: 5000000000 is above the limit"),
        ("1000", "\"1,000\"", "10:91: services[0].load.M: expected a whole number\n"),
        ("1000", "[1]", "10:91: services[0].load.M: expected a whole number, found a list"),
        (
            "\"node\": \"7\"",
            "\"node\": \"8\"",
            "11:41: services[0].partitions[0].replicas[0].node: there is no node named `8`",
        ),
        ("\"version\": 1,", "\"version\": 1", "3:3: expected `,` or `}`, found text"),
        ("]\n}", "]", "14:1: the file ends too early"),
        ("]\n}", "]}}", "13:5: expected the end of the file, found `}`"),
        ("\"version\": 1", "\"novelty\": [], \"version\": 2", "2:29: version 2 is newer"),
    ];
    for (old, new, expected) in cases {
        let error = read(&CLEAN.replacen(old, new, 1)).unwrap_err();
        assert!(error.starts_with(&format!("p.json:{expected}")), "{new}: {error}");
    }
}

#[test]
fn a_bad_expression_is_underlined() {
    let error =
        read(&CLEAN.replace("\"target\"", "\"constraint\": \"Ös == 1 && Ssd = true\", \"target\"")).unwrap_err();
    let lines: Vec<_> = error.lines().collect();
    assert!(lines[0].starts_with("p.json:10:53: services[0].constraint: "), "{error}");
    assert_eq!(lines[1..], ["    Ös == 1 && Ssd = true", "               ^^^^^^^^^^", "  help: write `Ssd == true`"]);
}

#[test]
fn an_error_shows_control_characters_as_text() {
    let error = read(&CLEAN.replace("\"target\"", r#""\u001b[2J\n""#)).unwrap_err();
    assert!(error.contains(r"unknown key `\u{1b}[2J\n`"), "{error}");
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| Source::new("deep.json", "[".repeat(depth) + &"]".repeat(depth));
    assert!(json::read::<Value>(&nested(json::MAX_DEPTH)).is_ok());
    assert!(json::read::<Value>(&nested(100_000)).unwrap_err().message().contains("nest more than 128"));
}

#[test]
fn files_are_told_apart_by_content() {
    for (text, kind) in [
        (CLEAN, FileKind::Problem),
        (r#"{"nodes": [], "services": []}"#, FileKind::Problem),
        (r#"{"version": 1, "nodes": [oops"#, FileKind::Problem),
        (r#"{"layout": []}"#, FileKind::Plan),
        (r#"{"version": 1, "status": "infeasible"}"#, FileKind::Plan),
        (r#"{"name": "Cluster", "nodes": [], "properties": {}}"#, FileKind::Other),
        ("<ClusterManifest/>", FileKind::Other),
        ("2\n100 100\n", FileKind::VectorPacking),
    ] {
        assert_eq!(FileKind::of(&Source::new("input", text)), kind, "{text}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((".{0,4}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn reader_and_writer_agree_with_a_strict_library(value in any_json(), depth in 0..4usize) {
        let text = json::to_string(&value, depth);
        prop_assert_eq!(&serde_json::from_str::<Value>(&text).unwrap(), &value);
        prop_assert_eq!(json::read::<Value>(&Source::new("any.json", text)).unwrap(), value);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_place(at in 0..CLEAN.len(), cut in 0..9usize, junk in "[-\\[\\]{}\",:0-9a-z/*\\\\é]{0,3}") {
        let damaged: String = CLEAN.chars().take(at).chain(junk.chars()).chain(CLEAN.chars().skip(at + cut)).collect();
        if let Err(error) = read(&damaged) {
            prop_assert!(error.split(':').nth(1).is_some_and(|line| line.parse::<u32>().is_ok()), "{error}");
        }
    }
}
