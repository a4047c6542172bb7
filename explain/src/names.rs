//! Looks up the names that a user types.

use quorate_formats::Diagnostic;
use quorate_models::{Finding, look_up, trim_name};

/// The position of `name` among the `known` names of its `kind`.
pub(crate) fn find<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, Diagnostic> {
    look_up(name, |name| known.clone().position(|other| other == name)).ok_or_else(|| {
        let name = trim_name(name);
        let finding = Finding::unknown(kind, name, known.clone());
        // People leave out `fabric:/Application/`.
        let longer =
            known.clone().find(|other| other.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(name)));
        let help = longer.map(|longer| format!("did you mean `{longer}`?")).or(finding.help.clone());
        Diagnostic::new("").about(&Finding { help, ..finding })
    })
}
