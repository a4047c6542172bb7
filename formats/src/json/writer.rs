//! JSON with one record on each line, so that it reads, greps and diffs well at any size.

use std::io::{Result, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Writes `value` and a final newline.
///
/// The top object has a line for each key. The objects in a list get a line each if the list lies
/// within at most `depth` lists and objects.
pub fn write(out: &mut dyn Write, value: &impl Serialize, depth: usize) -> Result<()> {
    // The serializer's many small writes should not each be a dynamic call.
    let mut out = std::io::BufWriter::with_capacity(1 << 16, out);
    value.serialize(&mut Serializer::with_formatter(&mut out, Records { depth, open: Vec::new(), indent: 0 }))?;
    out.write_all(b"\n")?;
    out.flush()
}

/// What [`write()`] writes, as text.
///
/// # Panics
/// If `value` has no JSON form, such as a map whose keys are not text.
pub fn to_string(value: &impl Serialize, depth: usize) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, value, depth).expect("the value has a JSON form");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Object,
    List,
    /// A list or object with a line for each item.
    Tall,
}

struct Records {
    depth: usize,
    open: Vec<Open>,
    indent: usize,
}

impl Records {
    fn new_line<W: Write + ?Sized>(&self, out: &mut W) -> Result<()> {
        out.write_all(b"\n")?;
        (0..self.indent).try_for_each(|_| out.write_all(b"  "))
    }

    fn separate<W: Write + ?Sized>(&self, out: &mut W, first: bool) -> Result<()> {
        if self.open.last() != Some(&Open::Tall) {
            return if first { Ok(()) } else { out.write_all(b", ") };
        }
        out.write_all(if first { b"" } else { b"," })?;
        self.new_line(out)
    }

    fn close<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        if self.open.pop() == Some(Open::Tall) {
            self.indent -= 1;
            self.new_line(out)?;
        }
        out.write_all(bracket)
    }
}

impl Formatter for Records {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.open.push(Open::List);
        out.write_all(b"[")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        let within = self.open.len();
        if let Some(list @ Open::List) = self.open.last_mut().filter(|_| within <= self.depth + 1) {
            *list = Open::Tall;
            self.indent += 1;
            self.new_line(out)?;
        }
        self.open.push(if within == 0 { Open::Tall } else { Open::Object });
        self.indent += usize::from(within == 0);
        out.write_all(b"{")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.separate(out, first)
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.separate(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b": ")
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, b"]")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, b"}")
    }
}
