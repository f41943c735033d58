//! Rows of cells, which is the form in which every format without types hands its data on.
//!
//! A cell is a range in its row's text, so a row is split without any allocation. [`Rows`] is what inference and
//! conversion read from: a text file, live text, or a partition of a topic.

use std::borrow::Cow;

use datafusion::common::Result;
use serde_json::value::RawValue;

use super::problem::{At, RowProblem};

pub(crate) const MOST_COLUMNS: usize = 20_000;
/// Each new plan costs a snapshot, so types are widened for so many rows at once.
pub(crate) const LOOKED_AHEAD: usize = 1000;
/// What a cell takes in a batch besides its text, even if it is NULL.
pub(crate) const CELL_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Text of unknown type. Empty, it is NULL.
    Plain,
    /// `""`: empty text in a column that is declared as text, and NULL in any other.
    EmptyText,
    JsonString,
    JsonNested,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Cell {
    pub start: usize,
    pub end: usize,
    pub form: Form,
}

impl Cell {
    pub const NULL: Self = Self {
        start: 0,
        end: 0,
        form: Form::Plain,
    };

    pub fn is_null(self) -> bool {
        self.start == self.end && matches!(self.form, Form::Plain | Form::EmptyText)
    }
}

pub(crate) struct Record<'a> {
    pub text: &'a [u8],
    /// One for each name.
    pub cells: &'a [Cell],
    /// Within an input, names are only ever added.
    pub names: &'a [String],
    pub at: At,
}

/// A cell in the text of a [`Block`]. Its form is [`Form::Plain`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// Rows on consecutive lines, which are read column by column. A type is then looked at once for many cells.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub text: &'a [u8],
    /// Row after row, with one for each name.
    pub cells: &'a [Span],
    pub names: &'a [String],
    pub first_line: usize,
}

impl<'a> Block<'a> {
    /// No block has more rows, so that little is read twice if one of them is bad.
    pub const MOST_ROWS: usize = 256;

    pub fn rows(self) -> usize {
        self.cells.len() / self.names.len()
    }

    #[inline]
    pub fn column(self, place: usize) -> impl Iterator<Item = &'a [u8]> {
        self.cells
            .chunks_exact(self.names.len())
            .map(move |row| row[place].of(self.text))
    }
}

/// What is known of an input before any of its rows is read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Header {
    /// How messages name the input.
    pub input: String,
    /// JSON has none.
    pub names: Vec<String>,
    /// The `column=value` folders that the input lies in.
    pub folders: Vec<(String, String)>,
    /// `None` for JSON.
    pub delimiter: Option<u8>,
    /// The line that gives the names, if one does.
    pub line: Option<usize>,
}

impl Header {
    /// Which line was taken for the names. `None` if none was looked for.
    pub fn line_in_words(&self) -> Option<String> {
        self.delimiter.map(|_| match self.line {
            Some(line) => format!("line {line} is taken as the header"),
            None => "no line is taken as the header".to_owned(),
        })
    }
}

pub(crate) enum Next<'a> {
    Row(Record<'a>),
    /// A row that cannot be split into the table's cells. The next follows it.
    Bad(Box<RowProblem>),
    /// Something that is no row of the table. Ask again.
    Skipped,
    /// The next row has not all come, and reading more may have to wait.
    Pending,
    End,
}

pub(crate) trait Rows {
    /// The next row of those that have come. It never waits.
    fn next(&mut self) -> Result<Next<'_>>;

    /// Up to `most` of the next rows, if there are any that make a block. They stay unread until they are passed.
    fn peek_block(&mut self, _most: usize) -> Option<Block<'_>> {
        None
    }

    /// Counts the first rows of that block as read.
    fn pass(&mut self, _rows: usize) {}

    /// Reads more after [`Next::Pending`], however long that takes.
    fn wait(&mut self) -> Result<()>;

    /// Sets the last row aside, or fails with its problem if the options do not allow that.
    fn reject(&mut self, problem: Box<RowProblem>) -> Result<()>;

    /// Shows up to [`LOOKED_AHEAD`] of the rows that have come after the last one, and then goes back to before that
    /// one. Only rows whose types can widen need it.
    fn look_ahead(&mut self, _see: &mut dyn FnMut(&Record)) {}
}

/// Where in the rows of the current input a column's cell is.
#[derive(Debug, Clone)]
pub(crate) enum CellAt {
    Absent,
    Place(usize),
    /// In the name of a folder, and so the same for every row.
    Folder(String),
}

impl CellAt {
    #[inline]
    pub fn of<'a>(&'a self, record: &Record<'a>) -> (&'a [u8], Form) {
        match self {
            Self::Place(at) => {
                let Cell { start, end, form } = record.cells[*at];
                (&record.text[start..end], form)
            }
            Self::Folder(text) => (text.as_bytes(), Form::Plain),
            Self::Absent => (&[], Form::Plain),
        }
    }
}

/// A JSON string, which is borrowed unless it has escapes.
#[derive(serde::Deserialize)]
pub(crate) struct JsonText<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A JSON value as a cell. Numbers keep their digits, and nested values their text.
pub(crate) fn cell_of(value: &RawValue) -> serde_json::Result<(Cow<'_, str>, Form)> {
    let text = value.get();
    Ok(match text.as_bytes()[0] {
        b'n' => (Cow::Borrowed(""), Form::Plain),
        b'"' => (serde_json::from_str::<JsonText>(text)?.0, Form::JsonString),
        b'{' | b'[' => (text.into(), Form::JsonNested),
        _ => (text.into(), Form::Plain),
    })
}
