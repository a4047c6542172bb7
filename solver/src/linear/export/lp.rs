//! The CPLEX LP format.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use super::table::Table;

/// Readers limit the length of a line, so one holds only this many terms.
const TERMS_PER_LINE: usize = 6;

pub(super) fn write(table: &Table, out: &mut impl Write) -> fmt::Result {
    write!(out, "Minimize\n objective:")?;
    write_terms(out, table.costs.iter().cloned().enumerate())?;
    writeln!(out, "\nSubject To")?;
    for line in &table.lines {
        write!(out, " {}:", line.name)?;
        write_terms(out, line.terms.iter().map(|(var, weight)| (var.0, weight.to_string())))?;
        let relation = match line.relation {
            Ordering::Less => "<=",
            Ordering::Equal => "=",
            Ordering::Greater => ">=",
        };
        writeln!(out, " {relation} {}", line.limit)?;
    }
    writeln!(out, "Bounds")?;
    table.uppers.iter().enumerate().try_for_each(|(index, upper)| writeln!(out, " 0 <= x{index} <= {upper}"))?;
    writeln!(out, "General")?;
    (0..table.uppers.len()).try_for_each(|index| writeln!(out, " x{index}"))?;
    writeln!(out, "End")
}

fn write_terms(out: &mut impl Write, terms: impl Iterator<Item = (usize, String)>) -> fmt::Result {
    for (position, (index, weight)) in terms.enumerate() {
        let (sign, size) = weight.strip_prefix('-').map_or(('+', weight.as_str()), |size| ('-', size));
        write!(out, "{} {sign} {size} x{index}", if (position + 1) % TERMS_PER_LINE == 0 { "\n " } else { "" })?;
    }
    Ok(())
}
