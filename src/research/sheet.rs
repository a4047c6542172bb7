//! CSV that a spreadsheet shows and does not run.

use std::io::{self, Write};

/// Writes one record for each of `rows`. A cell that would start a formula gets an apostrophe in front.
pub(super) fn write(out: &mut dyn Write, rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer.write_record(row.iter().map(|cell| defuse(cell))).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}

fn defuse(cell: &str) -> String {
    let text = quorate_formats::printable(cell);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into() }
}

/// The cell for a value that may be absent.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}
