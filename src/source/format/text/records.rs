//! The rows of one text input, as cells with column names.

use std::fmt;

use datafusion::common::{Result, exec_err};

use super::buffer::Buffer;
use super::decoding::Decoded;
use super::delimited_rows::DelimitedRows;
use super::dialect::{Dialect, Head, MOST_IDLE_LINES, Place, newline_of};
use super::json::JsonCells;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::bad_rows::{BadRow, BadRows};
use crate::source::schema::guess::Guesses;
use crate::source::schema::record::Next;
use crate::source::store::bytes::Bytes;

const SAMPLE_BYTES: usize = 1 << 17;

enum Shape {
    Delimited(Box<DelimitedRows>),
    Json(JsonCells),
}

/// Whether more text can be had at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    Stored,
    /// It is sampled only as far as its first row of data, or its header if any type is declared.
    Live,
}

pub(crate) struct Records {
    pub buffer: Buffer,
    shape: Shape,
}

impl Records {
    /// `declared` are the names that the options give types for.
    pub fn open(
        name: &str,
        bytes: Bytes,
        options: &ReadOptions,
        declared: &[String],
        pace: Pace,
    ) -> Result<Self> {
        let is_live = pace == Pace::Live;
        let mut buffer = Buffer::new(
            name,
            Decoded::new(name, bytes, options.encoding.as_deref(), is_live)?,
        );
        buffer.allows_zero_bytes = !declared.is_empty();
        let wanted = if is_live { 1 } else { SAMPLE_BYTES };
        buffer.fill_to(wanted)?;
        if is_json(&mut buffer, options)? {
            return Ok(Self {
                buffer,
                shape: Shape::Json(JsonCells::default()),
            });
        }
        skip_lines(&mut buffer, options)?;
        buffer.fill_to(wanted)?;

        let dialect = loop {
            let start = Place {
                byte: 0,
                line: buffer.line,
            };
            let dialect = Dialect::guess(
                Head {
                    text: buffer.unread(),
                    ended: buffer.ended,
                    start,
                },
                options,
                declared,
            )?;
            if dialect.is_final && dialect.is_barren {
                let problem = format!(
                    "no row within the limit of {MOST_IDLE_LINES} lines; if there is one, give `skip_lines`"
                );
                return Err(buffer.error(problem));
            }
            let header_will_do =
                is_live && !declared.is_empty() && dialect.has_header() && !dialect.has_fields_line;
            let is_all_we_get = buffer.ended
                || dialect.is_final
                || (buffer.is_full() && !dialect.header.is_empty());
            if dialect.sample_rows > usize::from(!is_live) || header_will_do || is_all_we_get {
                break dialect;
            }
            let known = buffer.unread().len();
            buffer.fill()?;
            buffer.fill_to(if is_live { known + 1 } else { 2 * known })?;
        };
        (buffer.start, buffer.line) = (buffer.start + dialect.start.byte, dialect.start.line);
        Ok(Self {
            buffer,
            shape: Shape::Delimited(Box::new(DelimitedRows::new(name, dialect, options)?)),
        })
    }

    /// The columns known before any row is read.
    pub fn names(&self) -> &[String] {
        match &self.shape {
            Shape::Delimited(rows) => &rows.names,
            Shape::Json(json) => &json.names,
        }
    }

    fn delimited(&self) -> Option<&DelimitedRows> {
        if let Shape::Delimited(rows) = &self.shape {
            Some(rows)
        } else {
            None
        }
    }

    /// `None` for JSON.
    pub fn delimiter(&self) -> Option<u8> {
        self.delimited().map(|rows| rows.dialect.syntax.delimiter)
    }

    pub fn is_json(&self) -> bool {
        self.delimited().is_none()
    }

    /// Which line gives the names, in words.
    pub fn header_place(&self) -> Option<String> {
        Some(match self.delimited()?.dialect.header_line {
            Some(line) => format!("line {line} is taken as the header"),
            None => "no line is taken as the header".to_owned(),
        })
    }

    /// Tells what has been guessed so far.
    pub fn tell(&self, guesses: &Guesses) {
        let about_layout = self
            .delimited()
            .into_iter()
            .flat_map(DelimitedRows::guesses);
        for guess in self.buffer.source.guess().into_iter().chain(about_layout) {
            guesses.tell(&self.buffer.name, guess);
        }
    }

    /// Hands the row that was last read to `bad_rows`, and returns its line.
    pub fn reject(&self, cause: &str, bad_rows: &BadRows) -> Result<usize> {
        let (line, raw) = self.buffer.last_row();
        bad_rows.take(BadRow {
            input: &self.buffer.name,
            place: &format!("line {line}"),
            cause,
            raw: &raw,
        })?;
        Ok(line)
    }

    /// The next row in the buffer.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Next<'_>> {
        let (buffer, json) = match &mut self.shape {
            Shape::Delimited(rows) => return rows.next(&mut self.buffer),
            Shape::Json(json) => (&mut self.buffer, json),
        };
        let nothing = if buffer.ended {
            Next::End
        } else {
            Next::NeedsMore
        };
        loop {
            let line = buffer.line;
            buffer.start_row();
            let Some(object) = buffer.take_line(b'\n').map(<[u8]>::trim_ascii) else {
                return Ok(nothing);
            };
            if !object.is_empty() {
                let record = json.split(object, line);
                let bad = |problem| Next::Bad(format!("{}, line {line}: {problem}", buffer.name));
                return Ok(record.map_or_else(bad, Next::Row));
            }
        }
    }
}

fn is_json(buffer: &mut Buffer, options: &ReadOptions) -> Result<bool> {
    while !buffer.ended && matches!(buffer.unread().trim_ascii(), [] | [b'[']) {
        buffer.fill()?;
    }
    Ok(
        match (
            options.input_format.as_deref(),
            buffer.unread().trim_ascii_start(),
        ) {
            (Some(format), _) => format == "jsonl",
            (None, [b'[', rest @ ..]) if rest.trim_ascii_start().starts_with(b"{") => {
                return exec_err!(
                    "{} is one JSON array, but JSON Lines has one object on each line: convert it with jq -c '.[]'",
                    buffer.name
                );
            }
            (None, [b'{', rest @ ..]) => matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]),
            (None, _) => false,
        },
    )
}

fn skip_lines(buffer: &mut Buffer, options: &ReadOptions) -> Result<()> {
    let last = options.skip_lines.unwrap_or(0);
    while buffer.line <= last {
        let newline = options
            .newline
            .unwrap_or_else(|| newline_of(buffer.unread()));
        while buffer.line <= last && buffer.take_line(newline).is_some() {}
        if buffer.ended || buffer.line > last {
            break;
        }
        buffer.fill()?;
    }
    Ok(())
}

impl fmt::Display for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoding = self.buffer.source.encoding().name();
        match self.delimited() {
            Some(rows) => write!(f, "{encoding} text, {}", rows.dialect),
            None => write!(f, "{encoding} JSON Lines"),
        }
    }
}
