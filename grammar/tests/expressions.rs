//! What expressions match, and how malformed ones are refused.

use proptest::prelude::*;
use quorate_grammar::{Constraint, MAX_LENGTH, MAX_NESTING, Pass};

const NODE: [(&str, &str); 6] = [
    ("Cores", "16"),
    ("Tier", "gold"),
    ("HasSSD", "true"),
    ("Rack Name", "north 2"),
    ("Ratio", "0.50"),
    ("FaultDomain", "fd:/dc1/rack10"),
];

fn matches(text: &str, pass: Pass) -> bool {
    let constraint = Constraint::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    constraint.matches(pass, |name| NODE.iter().find(|(key, _)| *key == name).map(|(_, value)| *value))
}

#[track_caller]
fn assert_matches(cases: &[(&str, bool)]) {
    for &(text, expected) in cases {
        assert_eq!(matches(text, Pass::Ordinary), expected, "{text}");
    }
}

#[test]
fn numbers_compare_by_value() {
    assert_matches(&[
        ("Cores == 16.0", true),
        ("Cores != 1.6e1", false),
        ("Cores > 9", true),
        ("Cores > 16", false),
        ("Cores >= 16", true),
        ("Cores < 16", false),
        ("Cores <= 16", true),
        ("Ratio == .5", true),
        ("Ratio > -1", true),
    ]);
}

#[test]
fn text_compares_exactly() {
    assert_matches(&[
        ("Tier == gold", true),
        ("Tier==gold", true),
        ("Tier == Gold", false),
        ("HasSSD == True", false),
        ("Tier == \"gold\"", false),
        ("Rack Name == north 2", true),
        ("Tier ^ go", true),
        ("Tier !^ go", false),
    ]);
}

#[test]
fn a_domain_prefix_is_whole_segments() {
    assert_matches(&[
        ("FaultDomain ^ fd:/dc1", true),
        ("FaultDomain ^ FD:/dc1/rack10", true),
        ("FaultDomain ^ fd:/dc1/rack1", false),
        ("FaultDomain !^ fd:/dc2", true),
    ]);
}

#[test]
fn and_binds_tighter_than_or() {
    assert_matches(&[
        ("Tier == gold || Cores == 1 && Cores == 2", true),
        ("(Tier == gold || Cores == 1) && Cores == 2", false),
        ("!(Tier == tin)", true),
        ("!!(Tier == tin)", false),
        ("", true),
        ("true", true),
        ("false", false),
    ]);
}

#[test]
fn a_missing_property_or_a_type_error_anywhere_fails_the_node() {
    assert_matches(&[
        ("Colour != red", false),
        ("!(Colour == red)", false),
        ("Tier == gold || Colour == red", false),
        ("Tier == gold || Tier > 3", false),
        ("cores == 16", false),
    ]);
}

#[test]
fn each_pass_reads_only_its_own_comparisons() {
    let text = "Tier == gold && FaultDomain ^P fd:/dc2";
    assert!(matches(text, Pass::Ordinary) && !matches(text, Pass::Primary));
    let text = "Tier == tin && FaultDomain !^P fd:/dc2";
    assert!(!matches(text, Pass::Ordinary) && matches(text, Pass::Primary));
}

#[test]
fn a_directive_is_true_and_carries_its_first_letter() {
    let text = "Tier == gold && FDPolicy ~ nonpacking";
    assert!(matches(text, Pass::Ordinary));
    let constraint = Constraint::parse(text).unwrap();
    assert_eq!((constraint.directive("FDPolicy"), constraint.directive("PlacePolicy")), (Some('N'), None));
}

#[test]
fn a_refusal_underlines_the_place_and_gives_the_fix() {
    let cases = [
        ("A = 1", "A = 1", "`A == 1`"),
        ("B == 2 && HasSSD", "HasSSD", "`HasSSD == true`"),
        ("A == 1 and B == 2", "1 and B ==", "`&&`"),
        ("A == 1 OR B == 2", "1 OR B ==", "`||`"),
        ("A == 1 | B == 2", "1 | B ==", "`||`"),
        ("1 < A < 9", "A <", "in full"),
        ("A <> 1", ">", "`!=`"),
        ("A => 1", "=>", "`>=`"),
        ("A === 1", "===", "`==`"),
        ("A > big", "big", "number on the right"),
        ("!Spare", "!Spare", "`Spare != true`"),
        ("!A == 1", "!A", "bracket"),
        ("(A == 1", "(", "`)`"),
        ("A == 1)", ")", "`(`"),
        ("A == 1 &&", "", "spare operator"),
        ("Größe == é && (B == 2) (C == 3)", "(", "`&&` or `||`"),
        ("  ", "  ", "empty"),
    ];
    for (text, underlined, help) in cases {
        let error = Constraint::parse(text).expect_err(text);
        assert_eq!(&text[error.span.clone()], underlined, "{text}: {error:?}");
        assert!(error.help.contains(help), "{text}: {error:?}");
    }
}

#[test]
fn the_limits_are_exact() {
    let nested = |depth| format!("{}Cores == 16{}", "(".repeat(depth), ")".repeat(depth));
    assert!(matches(&nested(MAX_NESTING), Pass::Ordinary));
    assert!(Constraint::parse(&nested(MAX_NESTING + 1)).unwrap_err().message.contains("nest"));
    assert!(Constraint::parse(&"A".repeat(MAX_LENGTH + 1)).unwrap_err().message.contains("longer"));
}

#[test]
fn long_chains_need_no_stack() {
    assert!(matches(&format!("{}Cores == 16", "Cores == 1 || ".repeat(5_000)), Pass::Ordinary));
    assert!(matches(&format!("{}(Cores == 16)", "!".repeat(20_000)), Pass::Ordinary));
}

/// An expression, with its value on [`NODE`].
fn expression() -> impl Strategy<Value = (String, bool)> {
    let leaf = (0..32u32).prop_map(|cores| (format!("Cores >= {cores}"), 16 >= cores));
    leaf.prop_recursive(5, 32, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|(text, value)| (format!("!({text})"), !value)),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| (format!("({}) && ({})", a.0, b.0), a.1 && b.1)),
            (inner.clone(), inner).prop_map(|(a, b)| (format!("({})||({})", a.0, b.0), a.1 || b.1)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics_and_every_span_is_within_it(text in "([()!=<>^~&|P \t\n]|Cores|é|1|&&|\\|\\||==|\\PC){0,14}") {
        match Constraint::parse(&text) {
            Ok(constraint) => drop(constraint.matches(Pass::Ordinary, |_| Some("fd:/é"))),
            Err(error) => prop_assert!(text.get(error.span).is_some() && !error.help.is_empty()),
        }
    }

    #[test]
    fn operators_follow_boolean_algebra((text, value) in expression()) {
        prop_assert_eq!(matches(&text, Pass::Ordinary), value);
    }
}
