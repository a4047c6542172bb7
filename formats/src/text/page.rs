//! Plain text in sections of bounded length.

use crate::printable;

/// The most rows in one section. The JSON has them all.
pub const MOST_ROWS: usize = 20;
/// A longer cell is not cut, but the other rows are not padded to it.
const WIDEST_COLUMN: usize = 60;

/// A summary that is being written. Users' text cannot steer a terminal through it.
#[derive(Default)]
pub struct Page(pub String);

impl Page {
    /// Adds one line.
    pub fn line(&mut self, text: &str) {
        self.0.push_str(printable(text).trim_end());
        self.0.push('\n');
    }

    /// Adds one line after a blank one.
    pub fn heading(&mut self, text: &str) {
        self.0.push('\n');
        self.line(text);
    }

    /// Shows the first of `total` rows in aligned columns; `rows` is not read further.
    pub fn table<const N: usize>(&mut self, rows: impl IntoIterator<Item = [String; N]>, total: usize) {
        let rows: Vec<_> = rows.into_iter().take(MOST_ROWS).collect();
        align(&rows).for_each(|line| self.line(&format!("  {line}")));
        if total > rows.len() {
            self.line(&format!("  and {} more", total - rows.len()));
        }
    }

    /// Lists the first `sentences` under `title`, if there are any.
    pub fn list(&mut self, title: &str, sentences: &[String]) {
        if !sentences.is_empty() {
            self.heading(title);
            self.table(sentences.iter().map(|sentence| [sentence.clone()]), sentences.len());
        }
    }
}

/// One line for each of `rows`, in columns.
pub fn align<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> {
    let width = |column: usize| rows.iter().map(|row| printable(&row[column]).chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(WIDEST_COLUMN));
    rows.iter().map(move |row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}", printable(cell))).collect();
        cells.join("  ").trim_end().into()
    })
}
