//! The rows of delimited text whose dialect is known: comments go, and every row fits the header.
//!
//! The splitter finds a line's cells, and this decides whether the line is a row. One with too many or too few cells is
//! an error that names it, and is never cut or padded unasked.

use std::collections::HashSet;

use datafusion::common::Result;

use super::buffer::Buffer;
use super::delimited::{Split, Splitter};
use super::dialect::{Comments, Dialect, names_in_fields_line};
use super::plain_rows::PlainRows;
use crate::source::error::{ReadError, TextProblem};
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::guess::Guess;
use crate::source::schema::problem::{At, RowProblem, excerpt};
use crate::source::schema::record::{Block, Cell, Form, MOST_COLUMNS, Next, Record};
use crate::spec::counted_with_verb;

/// The lines among the rows that were taken for comments, without being told to.
#[derive(Default)]
struct Dropped {
    first: Option<(usize, String)>,
    last_line: usize,
    count: usize,
}

impl Dropped {
    fn add(&mut self, line: usize, text: &[u8]) {
        // The first rows of a live input are read twice.
        if line > self.last_line {
            self.first.get_or_insert_with(|| (line, excerpt(text)));
            (self.last_line, self.count) = (line, self.count + 1);
        }
    }
}

pub(crate) struct DelimitedRows {
    pub dialect: Dialect,
    pub names: Vec<String>,
    splitter: Splitter,
    plain: PlainRows,
    short_rows: bool,
    dropped: Dropped,
}

impl DelimitedRows {
    pub fn new(name: &str, dialect: Dialect, options: &ReadOptions) -> Result<Self> {
        let (width, given) = (dialect.header.len(), options.columns.len());
        if width > MOST_COLUMNS {
            let (name, limit) = (name.to_owned(), MOST_COLUMNS);
            return Err(ReadError::TooManyColumns { name, width, limit }.into());
        }
        if given > 0 && width > 0 && given != width {
            let name = name.to_owned();
            return Err(ReadError::NamesDoNotFit { name, given, width }.into());
        }
        Ok(Self {
            names: unique_names(if given == 0 {
                &dialect.header
            } else {
                &options.columns
            }),
            splitter: Splitter::new(dialect.syntax),
            plain: PlainRows::default(),
            dialect,
            short_rows: options.short_rows,
            dropped: Dropped::default(),
        })
    }

    pub fn guesses(&self) -> impl Iterator<Item = Guess> {
        let comments = self.dropped.first.as_ref().map(|(line, text)| {
            let lines = counted_with_verb(self.dropped.count, "line");
            let finding =
                format!("{lines} skipped among the rows as a comment, from line {line}: '{text}'");
            Guess::warning(
                "comments",
                finding,
                "say what comments start with in `comment`, or give `comment=none`",
            )
        });
        self.dialect.guesses.iter().cloned().chain(comments)
    }

    pub fn peek_block<'a>(&'a mut self, buffer: &'a Buffer, most: usize) -> Option<Block<'a>> {
        let (syntax, text) = (self.dialect.syntax, buffer.unread());
        if syntax.delimiter == b' ' {
            return None;
        }
        self.plain.split(
            text,
            syntax,
            self.dialect.comments.first_byte(),
            self.names.len(),
            most,
        );
        (!self.plain.cells.is_empty()).then_some(Block {
            text,
            cells: &self.plain.cells,
            names: &self.names,
            first_line: buffer.line,
        })
    }

    /// Consumes the first rows of the last block.
    pub fn pass(&self, rows: usize, buffer: &mut Buffer) {
        buffer.start += self.plain.ends[..rows].last().unwrap_or(&0);
        buffer.line += rows;
    }

    #[inline(always)]
    pub fn next(&mut self, buffer: &mut Buffer) -> Result<Next<'_>> {
        while !buffer.unread().is_empty() {
            let line = buffer.line;
            buffer.start_row();
            if self.dialect.comments.marks(buffer.unread()) {
                let Some(comment) = buffer.take_line(self.dialect.syntax.newline) else {
                    break;
                };
                if !self.passes_comment(line, comment) {
                    buffer.line = line;
                    return Err(buffer.error(TextProblem::FieldsChange));
                }
                continue;
            }
            let (len, lines) = match self.splitter.split(buffer.unread(), buffer.ended) {
                Split::Row { len, lines } => (len, lines),
                Split::NeedsMore => break,
                Split::TooWide => {
                    return Err(buffer.error(TextProblem::RowTooWide(MOST_COLUMNS)));
                }
                Split::OpenQuote => {
                    buffer.take_line(self.dialect.syntax.newline);
                    return Ok(Next::Bad(RowProblem::OpenQuote.into()));
                }
            };
            let is_row = self.is_row(line, &buffer.unread()[..len]);
            (buffer.start, buffer.line) = (buffer.start + len, line + lines);
            let is_row = match is_row {
                Ok(is_row) => is_row,
                Err(problem) => return Ok(Next::Bad(problem)),
            };
            if is_row {
                let Splitter { text, cells, .. } = &mut self.splitter;
                cells.resize(self.names.len(), Cell::NULL);
                return Ok(Next::Row(Record {
                    text,
                    cells,
                    names: &self.names,
                    at: At::Line(line),
                }));
            }
        }
        Ok(if buffer.ended {
            Next::End
        } else {
            Next::Pending
        })
    }

    /// Says whether the rows can go on after it, which they cannot if it names other fields.
    fn passes_comment(&mut self, line: usize, comment: &[u8]) -> bool {
        if self.dialect.comments == Comments::Guessed {
            self.dropped.add(line, comment);
        }
        !self.dialect.has_fields_line
            || names_in_fields_line(comment).is_none_or(|names| names == self.dialect.header)
    }

    /// Whether the line that has just been split is a row. It is an error if it should be, but does not fit.
    #[inline]
    fn is_row(&mut self, line: usize, typed: &[u8]) -> Result<bool, Box<RowProblem>> {
        let (cells, width) = (&mut self.splitter.cells, self.names.len());
        let is_empty_text = |cell: &Cell| cell.form == Form::EmptyText;
        let filled = cells
            .iter()
            .rposition(|cell| !cell.is_null())
            .map_or(0, |last| last + 1);
        if filled == 0 && width == 1 {
            // This is how NULL is written where an empty line would be no row.
            return Ok(std::mem::replace(&mut cells[0], Cell::NULL).form == Form::EmptyText);
        }
        if self.dialect.quotes_sparingly {
            if filled == 0 {
                return Ok(cells.len() == width && cells.iter().any(is_empty_text));
            }
        } else if self.splitter.has_empty_text {
            cells
                .iter_mut()
                .filter(|cell| is_empty_text(cell))
                .for_each(|cell| *cell = Cell::NULL);
        }
        if filled == 0 || (filled <= width && (cells.len() >= width || self.short_rows)) {
            return Ok(filled > 0);
        }
        if self.dialect.comments == Comments::Guessed && typed[0] == b'#' {
            self.dropped.add(line, typed);
            return Ok(false);
        }
        Err(Box::new(RowProblem::Width {
            row: excerpt(typed),
            cells: cells.len(),
            columns: width,
        }))
    }
}

fn unique_names(header: &[String]) -> Vec<String> {
    let (given, mut taken): (HashSet<_>, HashSet<String>) =
        (header.iter().collect(), HashSet::new());
    let name = |(place, name): (usize, &String)| {
        let mut unique = name.clone();
        if unique.is_empty() || taken.contains(&unique) {
            unique = format!(
                "{}_{}",
                if name.is_empty() { "column" } else { name },
                place + 1
            );
            while given.contains(&unique) || taken.contains(&unique) {
                unique.push('_');
            }
        }
        taken.insert(unique.clone());
        unique
    };
    header.iter().enumerate().map(name).collect()
}
