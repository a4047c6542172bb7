//! Secrets stay in, and hostile files are refused.

use crate::*;

fn everything_said(sources: &[Source]) -> String {
    match fabric::import(None, sources) {
        Ok(imported) => format!("{imported:?}"),
        Err(error) => error.to_string(),
    }
}

#[test]
fn no_damage_near_a_secret_brings_it_out() {
    for names in [&[MANIFEST][..], &[CONFIG], &[MANIFEST, APPLICATION, PARAMETERS], &[TEMPLATE, TEMPLATE_PARAMETERS]] {
        let sources: Vec<_> = names.iter().map(|name| file(name)).collect();
        assert!(!everything_said(&sources).contains(SECRET));
        for (index, source) in sources.iter().enumerate() {
            for (start, _) in source.text.match_indices(SECRET) {
                for damage in ["\"", "<", "&", "\"/></", "\" ", "\\", "\\u", "[", "\n", "\0", "\"/><", "\",", "\"/><!"]
                {
                    for (at, is_cut) in [(start - 1, false), (start, false), (start + SECRET.len(), true)] {
                        let rest = if is_cut { "" } else { &source.text[at..] };
                        let mut damaged = sources.clone();
                        damaged[index].text = format!("{}{damage}{rest}", &source.text[..at]);
                        let said = everything_said(&damaged);
                        assert!(!said.contains(SECRET), "{damage:?} at {at} of {}: {said}", names[index]);
                    }
                }
            }
        }
    }
}

#[test]
fn a_secret_in_the_place_of_a_needed_value_is_not_shown() {
    let secure = "[concat('a', parameters('adminPassword'))]";
    for sources in [
        vec![file(MANIFEST), edited(APPLICATION, "[CartPartitions]", "[DatabasePassword]")],
        vec![file(MANIFEST), edited(APPLICATION, "[WebConstraint]", "[DatabasePassword]")],
        vec![file(MANIFEST), edited(APPLICATION, "\"Medium\"", "\"[DatabasePassword]\"")],
        vec![
            edited(TEMPLATE, "[if(equals(copyIndex('nodeTypes'), 0), 'true', 'false')]", secure),
            file(TEMPLATE_PARAMETERS),
        ],
        vec![edited(MANIFEST, "Name=\"HasSSD\" Value=\"true\"", "Name=\"CertThumbprint\" Value=\"NEVERSHOWN\"")],
        vec![edited(MANIFEST, "Value=\"NodeType == Back\"", "Value=\"NEVERSHOWN == 1\" IsEncrypted=\"true\"")],
    ] {
        let said = everything_said(&sources);
        assert!(!said.contains(SECRET), "{said}");
    }
}

#[test]
fn entities_and_deep_nesting_are_refused() {
    let entities = r#"<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><ClusterManifest>&c;</ClusterManifest>"#;
    assert_refused(&[Source::new("a.xml", entities)], "a.xml:1:1: not valid XML: a DOCTYPE");
    for (open, close) in [("<a>", "</a>"), ("[", "]"), ("{\"a\":", "}")] {
        for depth in [100, 100_000] {
            let inner = if open == "<a>" { "" } else { "1" };
            let text = format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
            assert_refused(&[Source::new("deep", text)], "deeper than 64 levels");
        }
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for name in [MANIFEST, CONFIG, TEMPLATE] {
        let text = file(name).text;
        for end in (0..text.trim_end().len()).step_by(37) {
            assert_refused(&[Source::new("cut", &text[..end])], "cut:");
        }
    }
}
