//! One input of text as [`Rows`].
//!
//! Opening it decodes its start, tells JSON Lines from delimited text, and finds the dialect and the header. After
//! that each row is split where it lies in the buffer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;

use super::buffer::Buffer;
use super::decoding::Decoded;
use super::delimited_rows::DelimitedRows;
use super::dialect::{Dialect, Head, MOST_IDLE_LINES, Place, newline_of};
use super::json::JsonRows;
use crate::source::error::{ReadError, TextProblem};
use crate::source::input::TextInput;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::problem::{At, BadRow, RowProblem};
use crate::source::schema::record::{Block, Header, Next, Rows};
use crate::source::schema::record::{LOOKED_AHEAD, Record};
use crate::source::store::bytes::Bytes;

const SAMPLE_BYTES: usize = 1 << 17;

enum Shape {
    Delimited(Box<DelimitedRows>),
    Json(Box<JsonRows>),
}

/// Whether more text can be had at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    Stored,
    /// It is sampled only as far as its first row of data, or its header if any type is declared.
    Live,
}

pub(crate) struct Records {
    input: Arc<TextInput>,
    pub header: Header,
    pub buffer: Buffer,
    shape: Shape,
    pace: Pace,
    /// For stored text, the lines at which the rows start that are set aside. They are skipped if they are met again.
    pub set_aside: BTreeSet<usize>,
}

impl Records {
    /// `name` is that of one file of the input, and `folders` are those that it lies in.
    pub fn open(
        input: &Arc<TextInput>,
        name: &str,
        folders: &[(String, String)],
        bytes: Bytes,
        pace: Pace,
    ) -> Result<Self> {
        let (options, is_live) = (&input.options, pace == Pace::Live);
        let mut buffer = Buffer::new(
            name,
            Decoded::new(name, bytes, options.encoding.as_deref(), is_live)?,
        );
        buffer.allows_zero_bytes = !input.types.declared.is_empty();
        buffer.marks_bad_bytes = input.types.sets_bad_rows_aside;
        let wanted = if is_live { 1 } else { SAMPLE_BYTES };
        buffer.fill_to(wanted)?;

        let mut header = Header {
            input: name.to_owned(),
            folders: folders.to_vec(),
            ..Header::default()
        };
        let shape = if is_json(&mut buffer, options)? {
            Shape::Json(JsonRows::new(options.cdc.is_some()).into())
        } else {
            skip_lines(&mut buffer, options)?;
            buffer.fill_to(wanted)?;
            let rows =
                DelimitedRows::new(name, find_dialect(&mut buffer, input, is_live)?, options)?;
            header.names.clone_from(&rows.names);
            header.delimiter = Some(rows.dialect.syntax.delimiter);
            header.line = rows.dialect.header_line;
            Shape::Delimited(Box::new(rows))
        };
        Ok(Self {
            input: Arc::clone(input),
            header,
            buffer,
            shape,
            pace,
            set_aside: BTreeSet::new(),
        })
    }

    /// For delimited text that has no header: takes these names for its columns, if they are as many.
    pub fn name_columns(&mut self, names: &[String]) {
        if let Shape::Delimited(rows) = &mut self.shape
            && !rows.dialect.has_header()
            && self.input.options.columns.is_empty()
            && rows.names.len() == names.len()
        {
            rows.names = names.to_vec();
            rows.dialect.guesses.clear();
            self.header.names = names.to_vec();
        }
    }

    /// Tells what has been guessed so far.
    pub fn tell(&self) {
        let tell = |guess| self.input.report.tell(&self.buffer.name, guess);
        self.buffer.source.guess().into_iter().for_each(tell);
        if let Shape::Delimited(rows) = &self.shape {
            rows.guesses().for_each(tell);
        }
    }
}

impl Rows for Records {
    #[inline(always)]
    fn next(&mut self) -> Result<Next<'_>> {
        let next = match &mut self.shape {
            Shape::Delimited(rows) => rows.next(&mut self.buffer)?,
            Shape::Json(json) => next_object(json, &mut self.buffer),
        };
        Ok(match next {
            Next::Row(_) | Next::Bad(_) if self.set_aside.contains(&self.buffer.last_line()) => {
                Next::Skipped
            }
            Next::Row(_) if self.buffer.last_row_has_bad_bytes() => {
                Next::Bad(RowProblem::NoText.into())
            }
            Next::Pending if self.buffer.is_drained => Next::End,
            next => next,
        })
    }

    fn peek_block(&mut self, most: usize) -> Option<Block<'_>> {
        let Shape::Delimited(rows) = &mut self.shape else {
            return None;
        };
        let (line, most) = (self.buffer.line, most.min(Block::MOST_ROWS));
        let most = self
            .set_aside
            .range(line..line + most)
            .next()
            .map_or(most, |next| next - line);
        (!self.buffer.has_bad_bytes()).then(|| rows.peek_block(&self.buffer, most))?
    }

    fn pass(&mut self, count: usize) {
        if let Shape::Delimited(rows) = &self.shape {
            rows.pass(count, &mut self.buffer);
        }
    }

    fn wait(&mut self) -> Result<()> {
        self.buffer.fill()
    }

    fn reject(&mut self, problem: Box<RowProblem>) -> Result<()> {
        let (line, raw) = self.buffer.last_row();
        if self.pace == Pace::Stored && !self.buffer.may_grow {
            self.set_aside.insert(line);
        }
        let (input, at) = (self.buffer.name.clone(), At::Line(line));
        self.input
            .bad_rows
            .take(BadRow { input, at, problem }, &raw)
    }

    fn look_ahead(&mut self, see: &mut dyn FnMut(&Record)) {
        let start = self.buffer.start_of_last_row();
        for _ in 0..LOOKED_AHEAD {
            match self.next() {
                Ok(Next::Row(record)) => see(&record),
                Ok(Next::Bad(_) | Next::Skipped) => {}
                Ok(Next::Pending | Next::End) | Err(_) => break,
            }
        }
        self.buffer.go_back_to(start);
    }
}

#[inline]
fn next_object<'a>(json: &'a mut JsonRows, buffer: &mut Buffer) -> Next<'a> {
    let (at, ended) = (At::Line(buffer.line), buffer.ended);
    buffer.start_row();
    match buffer.take_line(b'\n').map(<[u8]>::trim_ascii) {
        Some([]) => Next::Skipped,
        Some(object) => json.split(object, at),
        None if ended => Next::End,
        None => Next::Pending,
    }
}

/// Reads until the dialect is clear, and leaves the buffer at the first row.
fn find_dialect(buffer: &mut Buffer, input: &TextInput, is_live: bool) -> Result<Dialect> {
    let declared = input.types.declared_names();
    loop {
        let start = Place {
            byte: 0,
            line: buffer.line,
        };
        let head = Head {
            text: buffer.unread(),
            ended: buffer.ended,
            start,
        };
        let dialect = Dialect::guess(head, &input.options, &declared)?;
        if dialect.is_final && dialect.is_barren {
            return Err(buffer.error(TextProblem::NoRow(MOST_IDLE_LINES)));
        }
        let header_will_do =
            is_live && !declared.is_empty() && dialect.has_header() && !dialect.has_fields_line;
        let is_all_we_get =
            buffer.ended || dialect.is_final || (buffer.is_full() && !dialect.header.is_empty());
        if dialect.sample_rows > usize::from(!is_live) || header_will_do || is_all_we_get {
            buffer.start += dialect.start.byte;
            buffer.line = dialect.start.line;
            return Ok(dialect);
        }
        let known = buffer.unread().len();
        buffer.fill()?;
        buffer.fill_to(if is_live { known + 1 } else { 2 * known })?;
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
            _ if options.cdc.is_some() => true,
            (Some(format), _) => format == "jsonl",
            (None, [b'[', rest @ ..]) if rest.trim_ascii_start().starts_with(b"{") => {
                return Err(ReadError::JsonArray(buffer.name.clone()).into());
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
        match &self.shape {
            Shape::Delimited(rows) => write!(f, "{encoding} text, {}", rows.dialect),
            Shape::Json(_) => write!(f, "{encoding} JSON Lines"),
        }
    }
}
