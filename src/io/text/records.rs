//! The rows of one text input, as cells with column names.

use std::collections::HashSet;
use std::fmt;

use datafusion::common::{Result, exec_err};

use super::buffer::Buffer;
use super::delimited::{Cell, Form, Split};
use super::dialect::{Comments, Dialect};
use super::json::JsonCells;
use crate::io::bytes::Bytes;
use crate::io::options::ReadOptions;

pub(super) const MOST_COLUMNS: usize = 20_000;
const SAMPLE_BYTES: usize = 1 << 17;

pub(crate) struct Record<'a> {
    pub text: &'a [u8],
    /// One for each name.
    pub cells: &'a [Cell],
    /// Within an input, names are only ever added.
    pub names: &'a [String],
    pub line: usize,
}

enum Shape {
    Delimited { dialect: Dialect, names: Vec<String>, cells: Vec<Cell>, short_rows: bool },
    Json(JsonCells),
}

pub(super) enum Next<'a> {
    Row(Record<'a>),
    /// The next row is not all in the buffer, and reading more may have to wait.
    NeedsMore,
    End,
}

pub(super) struct Records {
    pub buffer: Buffer,
    shape: Shape,
}

impl Records {
    /// A live input is sampled only as far as its first row of data, or its header if `header_is_enough`.
    pub fn open(
        name: &str,
        bytes: Bytes,
        options: &ReadOptions,
        live: bool,
        header_is_enough: bool,
    ) -> Result<Self> {
        let mut buffer = Buffer::new(name, bytes, options.encoding.as_deref())?;
        let mut wanted = if live { 1 } else { SAMPLE_BYTES };
        let dialect = loop {
            while !buffer.ended && (buffer.text.len() < wanted || buffer.text.trim_ascii_start().is_empty()) {
                buffer.fill()?;
            }
            let is_json = match (options.input_format.as_deref(), buffer.text.trim_ascii_start()) {
                (Some(format), _) => format == "jsonl",
                (None, [b'[', rest @ ..]) if rest.trim_ascii_start().starts_with(b"{") => {
                    return exec_err!(
                        "{name} is one JSON array, but JSON Lines has one object on each line: convert it with jq -c '.[]'"
                    );
                }
                (None, [b'{', rest @ ..]) => matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]),
                (None, _) => false,
            };
            if is_json {
                return Ok(Self { buffer, shape: Shape::Json(JsonCells::default()) });
            }
            let dialect = Dialect::guess(&buffer.text, buffer.ended, options)?;
            let has_enough =
                dialect.sample_rows > usize::from(!live) || (header_is_enough && dialect.has_header);
            if has_enough || buffer.ended {
                break dialect;
            }
            wanted = buffer.text.len() + if live { 1 } else { buffer.text.len() };
        };
        (buffer.start, buffer.line) = (dialect.start, dialect.line);
        if dialect.header.len() > MOST_COLUMNS {
            return exec_err!(
                "{name} has {} columns, more than the limit of {MOST_COLUMNS}",
                dialect.header.len()
            );
        }
        if !options.columns.is_empty()
            && !dialect.header.is_empty()
            && options.columns.len() != dialect.header.len()
        {
            return exec_err!(
                "--columns gives {} names, but {name} has {} columns",
                options.columns.len(),
                dialect.header.len()
            );
        }
        let names = unique_names(if options.columns.is_empty() { &dialect.header } else { &options.columns });
        Ok(Self {
            buffer,
            shape: Shape::Delimited { dialect, names, cells: Vec::new(), short_rows: options.short_rows },
        })
    }

    /// The columns known before any row is read.
    pub fn names(&self) -> &[String] {
        match &self.shape {
            Shape::Delimited { names, .. } => names,
            Shape::Json(json) => &json.names,
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.shape, Shape::Json(_))
    }

    pub fn commas_separate(&self) -> bool {
        matches!(&self.shape, Shape::Delimited { dialect, .. } if dialect.syntax.delimiter == b',')
    }

    /// The next row in the buffer.
    #[inline]
    pub fn next(&mut self) -> Result<Next<'_>> {
        let buffer = &mut self.buffer;
        let nothing = if buffer.ended { Next::End } else { Next::NeedsMore };
        match &mut self.shape {
            Shape::Json(json) => loop {
                let Some((start, end)) = take_line(buffer, b'\n') else { return Ok(nothing) };
                let (object, line) = (buffer.text[start..end].trim_ascii(), buffer.line - 1);
                if !object.is_empty() {
                    return json
                        .split(object, line)
                        .map(Next::Row)
                        .or_else(|problem| exec_err!("{}, line {line}: {problem}", buffer.name));
                }
            },
            Shape::Delimited { dialect, names, cells, short_rows } => {
                loop {
                    let syntax = dialect.syntax;
                    if buffer.unread().is_empty() {
                        return Ok(nothing);
                    }
                    if Dialect::is_surely_comment(&dialect.comments, buffer.unread()) {
                        match take_line(buffer, syntax.newline) {
                            Some(_) => continue,
                            None => return Ok(nothing),
                        }
                    }
                    let (next, lines) = match syntax.split(&buffer.text, buffer.start, buffer.ended, cells) {
                    Split::Row { next, lines } => (next, lines),
                    Split::NeedsMore => return Ok(nothing),
                    Split::OpenQuote => return Err(buffer.error("a quote opens and never closes; if quotes are plain text here, give --quote none")),
                };
                    let filled = cells.iter().rposition(|cell| !cell.is_null()).map_or(0, |last| last + 1);
                    let misfits = filled > names.len() || (cells.len() < names.len() && !*short_rows);
                    let is_comment =
                        misfits && dialect.comments == Comments::Guessed && buffer.unread()[0] == b'#';
                    if misfits && filled > 0 && !is_comment {
                        let advice = if filled > names.len() {
                            "a cell that holds the separator needs quotes"
                        } else {
                            "if the missing ones are empty, give --short-rows"
                        };
                        let row = excerpt(&buffer.text[buffer.start..next]);
                        return Err(buffer.error(format!(
                            "'{row}' has {} cells, but the table has {} columns; {advice}",
                            cells.len(),
                            names.len()
                        )));
                    }
                    let line = buffer.line;
                    (buffer.start, buffer.line) = (next, line + lines);
                    if filled > 0 && !is_comment {
                        cells.resize(names.len(), Cell::NULL);
                        cells
                            .iter_mut()
                            .filter(|cell| cell.form == Form::Escaped)
                            .for_each(|cell| syntax.unescape(&mut buffer.text, cell));
                        return Ok(Next::Row(Record { text: &buffer.text, cells, names, line }));
                    }
                }
            }
        }
    }
}

/// Consumes a whole line, and returns where it stands.
fn take_line(buffer: &mut Buffer, newline: u8) -> Option<(usize, usize)> {
    let unread = buffer.unread();
    let len = memchr::memchr(newline, unread)
        .map(|end| end + 1)
        .or(Some(unread.len()).filter(|len| *len > 0 && buffer.ended))?;
    (buffer.start, buffer.line) = (buffer.start + len, buffer.line + 1);
    Some((buffer.start - len, buffer.start))
}

/// A cell or a row as a message shows it: short, and without control characters.
pub(super) fn excerpt(text: &[u8]) -> String {
    let shown = String::from_utf8_lossy(&text[..text.len().min(80)]);
    let shown: String = shown
        .trim()
        .chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect();
    if text.len() > 80 { shown + "…" } else { shown }
}

fn unique_names(header: &[String]) -> Vec<String> {
    let (given, mut taken): (HashSet<_>, HashSet<String>) = (header.iter().collect(), HashSet::new());
    let name = |(place, name): (usize, &String)| {
        let mut unique = name.clone();
        if unique.is_empty() || taken.contains(&unique) {
            unique = format!("{}_{}", if name.is_empty() { "column" } else { name }, place + 1);
            while given.contains(&unique) || taken.contains(&unique) {
                unique.push('_');
            }
        }
        taken.insert(unique.clone());
        unique
    };
    header.iter().enumerate().map(name).collect()
}

impl fmt::Display for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Delimited { dialect, .. } => write!(f, "{} text, {dialect}", self.buffer.encoding.name()),
            Shape::Json(_) => write!(f, "{} JSON Lines", self.buffer.encoding.name()),
        }
    }
}
