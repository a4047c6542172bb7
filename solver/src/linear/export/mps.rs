//! The free-form MPS format.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use super::table::Table;

pub(super) fn write(table: &Table, out: &mut impl Write) -> fmt::Result {
    writeln!(out, "NAME quorate\nROWS\n N objective")?;
    let mut columns = vec![Vec::new(); table.uppers.len()];
    for line in &table.lines {
        let relation = match line.relation {
            Ordering::Less => 'L',
            Ordering::Equal => 'E',
            Ordering::Greater => 'G',
        };
        writeln!(out, " {relation} {}", line.name)?;
        line.terms.iter().for_each(|(var, weight)| columns[var.0].push((&line.name, weight)));
    }
    writeln!(out, "COLUMNS\n    MARKER 'MARKER' 'INTORG'")?;
    for (index, (column, cost)) in columns.iter().zip(&table.costs).enumerate() {
        writeln!(out, "    x{index} objective {cost}")?;
        column.iter().try_for_each(|(row, weight)| writeln!(out, "    x{index} {row} {weight}"))?;
    }
    writeln!(out, "    MARKER 'MARKER' 'INTEND'\nRHS")?;
    table.lines.iter().try_for_each(|line| writeln!(out, "    RHS {} {}", line.name, line.limit))?;
    writeln!(out, "BOUNDS")?;
    table.uppers.iter().enumerate().try_for_each(|(index, upper)| writeln!(out, " UP BOUND x{index} {upper}"))?;
    writeln!(out, "ENDATA")
}
