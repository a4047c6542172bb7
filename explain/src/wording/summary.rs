//! The causes of a plan, as a summary shows them.

use quorate_formats::cause::{Cause, Remedy};
use quorate_formats::text::{Page, counted};

const MOST_CAUSES: usize = 5;

/// Adds the first few `causes` to `page`, each with its rules and remedies.
pub fn describe_causes(page: &mut Page, causes: &[Cause]) {
    for cause in causes.iter().take(MOST_CAUSES) {
        page.heading(&format!("Cause: {}", cause.message));
        page.table(cause.rules.iter().map(|rule| [rule.rule.to_string(), rule.message.clone()]), cause.rules.len());
        if !cause.minimal {
            page.line("  These rules conflict; there was no time to prove that each of them is needed.");
        }
        cause.hints.iter().for_each(|hint| page.line(&format!("  Near miss: {hint}")));
        describe_remedies(page, "Any one of these places every replica", cause, |remedy| remedy.places_all);
        describe_remedies(page, "Any one of these ends this conflict", cause, |remedy| !remedy.places_all);
    }
    if causes.len() > MOST_CAUSES {
        page.heading(&format!("The plan file has {}", counted(causes.len() - MOST_CAUSES, "more cause")));
    }
}

fn describe_remedies(page: &mut Page, title: &str, cause: &Cause, test: fn(&&Remedy) -> bool) {
    if cause.remedies.iter().any(|remedy| test(&remedy)) {
        page.line(&format!("  {title} (confirmed by solving):"));
        cause.remedies.iter().filter(test).for_each(|remedy| page.line(&format!("    - {}", remedy.message)));
    }
}
