//! Plain text in sections of bounded length.

use quorate_formats::printable;

/// The most rows in one section. The JSON has them all.
pub(crate) const MOST_ROWS: usize = 20;
/// A longer cell is not cut, but the other rows are not padded to it.
const WIDEST_COLUMN: usize = 60;

#[derive(Default)]
pub(crate) struct Page(pub(crate) String);

impl Page {
    pub(crate) fn line(&mut self, text: &str) {
        self.0.push_str(printable(text).trim_end());
        self.0.push('\n');
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.0.push('\n');
        self.line(text);
    }

    /// Shows the first of `total` rows in aligned columns; `rows` is not read further.
    pub(crate) fn table<const N: usize>(&mut self, rows: impl IntoIterator<Item = [String; N]>, total: usize) {
        let rows: Vec<_> = rows.into_iter().take(MOST_ROWS).collect();
        align(&rows).for_each(|line| self.line(&format!("  {line}")));
        if total > rows.len() {
            self.line(&format!("  and {} more", total - rows.len()));
        }
    }
}

/// One line for each of `rows`, in columns.
pub(crate) fn align<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> {
    let width = |column: usize| rows.iter().map(|row| printable(&row[column]).chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(WIDEST_COLUMN));
    rows.iter().map(move |row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}", printable(cell))).collect();
        cells.join("  ").trim_end().into()
    })
}

/// Such as `a, b and 3 more`; nothing if there are no `names`.
pub(crate) fn name_some(names: impl ExactSizeIterator<Item = String>, most: usize) -> Option<String> {
    let more = names.len().saturating_sub(most);
    let shown = names.take(most).reduce(|all, one| format!("{all}, {one}"))?;
    Some(if more > 0 { format!("{shown} and {more} more") } else { shown })
}

/// `1 node`, `2 nodes`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
