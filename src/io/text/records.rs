//! The rows of one text input, as cells with column names.

use std::collections::HashSet;
use std::fmt;

use datafusion::common::{Result, exec_err};

use super::buffer::Buffer;
use super::cell::{Cell, MOST_COLUMNS, Record, excerpt};
use super::decoding::Decoded;
use super::delimited::{Split, Splitter};
use super::dialect::{Comments, Dialect};
use super::json::JsonCells;
use crate::io::bytes::Bytes;
use crate::io::guess::Guesses;
use crate::io::options::ReadOptions;

const SAMPLE_BYTES: usize = 1 << 17;

enum Shape {
    Delimited { dialect: Dialect, names: Vec<String>, splitter: Splitter, short_rows: bool },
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
        let mut buffer = Buffer::new(name, Decoded::new(name, bytes, options.encoding.as_deref(), live)?);
        let mut wanted = if live { 1 } else { SAMPLE_BYTES };
        let dialect = loop {
            while !buffer.ended
                && (buffer.unread().len() < wanted || buffer.unread().trim_ascii_start().is_empty())
            {
                buffer.fill()?;
            }
            let is_json = match (options.input_format.as_deref(), buffer.unread().trim_ascii_start()) {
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
            let dialect = Dialect::guess(buffer.unread(), buffer.ended, options)?;
            let has_enough =
                dialect.sample_rows > usize::from(!live) || (header_is_enough && dialect.has_header());
            if has_enough || buffer.ended {
                break dialect;
            }
            wanted = buffer.unread().len() + if live { 1 } else { buffer.unread().len() };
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
            shape: Shape::Delimited {
                splitter: Splitter::new(dialect.syntax),
                dialect,
                names,
                short_rows: options.short_rows,
            },
        })
    }

    /// The columns known before any row is read.
    pub fn names(&self) -> &[String] {
        match &self.shape {
            Shape::Delimited { names, .. } => names,
            Shape::Json(json) => &json.names,
        }
    }

    /// Which line gives the names, in words.
    pub fn header_place(&self) -> Option<String> {
        let Shape::Delimited { dialect, .. } = &self.shape else { return None };
        Some(match dialect.header_line {
            Some(line) => format!("line {line} is taken as the header"),
            None => "no line is taken as the header".to_owned(),
        })
    }

    /// Tells what has been guessed so far.
    pub fn tell(&self, guesses: &Guesses) {
        self.buffer.source.guess().into_iter().for_each(|guess| guesses.tell(&self.buffer.name, guess));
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
                let line = buffer.line;
                let Some(object) = buffer.take_line(b'\n').map(<[u8]>::trim_ascii) else {
                    return Ok(nothing);
                };
                if !object.is_empty() {
                    return json
                        .split(object, line)
                        .map(Next::Row)
                        .or_else(|problem| exec_err!("{}, line {line}: {problem}", buffer.name));
                }
            },
            Shape::Delimited { dialect, names, splitter, short_rows } => {
                loop {
                    let syntax = dialect.syntax;
                    if buffer.unread().is_empty() {
                        return Ok(nothing);
                    }
                    if Dialect::is_surely_comment(&dialect.comments, buffer.unread()) {
                        match buffer.take_line(syntax.newline) {
                            Some(_) => continue,
                            None => return Ok(nothing),
                        }
                    }
                    let (len, lines) = match splitter.split(buffer.unread(), buffer.ended) {
                    Split::Row { len, lines } => (len, lines),
                    Split::TooWide => return Err(buffer.error(format!("more cells than the limit of {MOST_COLUMNS}"))),
                    Split::NeedsMore => return Ok(nothing),
                    Split::OpenQuote => return Err(buffer.error("a quote opens and never closes; if quotes are plain text here, give --quote none")),
                };
                    let cells = &mut splitter.cells;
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
                        let row = excerpt(&buffer.unread()[..len]);
                        return Err(buffer.error(format!(
                            "'{row}' has {} cells, but the table has {} columns; {advice}",
                            cells.len(),
                            names.len()
                        )));
                    }
                    let line = buffer.line;
                    (buffer.start, buffer.line) = (buffer.start + len, line + lines);
                    if filled > 0 && !is_comment {
                        cells.resize(names.len(), Cell::NULL);
                        return Ok(Next::Row(Record {
                            text: &splitter.text,
                            cells: &splitter.cells,
                            names,
                            line,
                        }));
                    }
                }
            }
        }
    }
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
            Shape::Delimited { dialect, .. } => {
                write!(f, "{} text, {dialect}", self.buffer.source.encoding().name())
            }
            Shape::Json(_) => write!(f, "{} JSON Lines", self.buffer.source.encoding().name()),
        }
    }
}
