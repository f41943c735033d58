//! Splits one row of delimited text into cells.
//!
//! `csv-core` reads one cell at a time, which leaves room for what it does not know: padding before a
//! quote, and quotes that are plain text or never close.

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};
use memchr::{memchr, memchr_iter, memchr3_iter};

use super::spaced;
use crate::source::schema::record::{Cell, Form, MOST_COLUMNS};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Syntax {
    /// A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub newline: u8,
    /// Between runs of spaces, a date and the time of day after it are one cell.
    pub joins_times: bool,
}

/// A delimiter that UTF-8 never holds, for a table of one column.
pub(crate) const NO_DELIMITER: u8 = 0xff;

#[derive(Debug, PartialEq)]
pub(crate) enum Split {
    /// The row has this many bytes and line breaks.
    Row {
        len: usize,
        lines: usize,
    },
    NeedsMore,
    OpenQuote,
    TooWide,
}

pub(crate) struct Splitter {
    pub syntax: Syntax,
    reader: Box<csv_core::Reader>,
    /// The last row's cells, without their quotes.
    pub text: Vec<u8>,
    pub cells: Vec<Cell>,
    /// Some row has had a cell of `""`.
    pub has_empty_text: bool,
}

/// The bytes of one cell in the input, and in the splitter's text.
struct Lengths {
    read: usize,
    written: usize,
}

impl Splitter {
    pub fn new(syntax: Syntax) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(syntax.delimiter)
            .terminator(Terminator::Any(syntax.newline))
            .quoting(syntax.quote.is_some())
            .quote(syntax.quote.unwrap_or(b'"'))
            .build();
        let mut splitter = Self {
            syntax,
            reader: Box::new(reader),
            text: Vec::new(),
            cells: Vec::new(),
            has_empty_text: false,
        };
        splitter.end_cell();
        splitter
    }

    /// Splits the row at the start of `input`. `ended` says that the input is all there is.
    #[inline(always)]
    pub fn split(&mut self, input: &[u8], ended: bool) -> Split {
        self.text.resize(self.text.len().max(input.len()), 0);
        self.split_unquoted(input)
            .unwrap_or_else(|| self.split_any(input, ended))
    }

    /// A whole line without a quote. Through `csv-core`, such lines make a job two fifths slower.
    #[inline]
    fn split_unquoted(&mut self, input: &[u8]) -> Option<Split> {
        let Syntax {
            delimiter,
            quote,
            newline,
            ..
        } = Some(self.syntax).filter(|it| it.delimiter != b' ')?;
        self.cells.clear();
        let mut from = 0;
        for at in memchr3_iter(delimiter, newline, quote.unwrap_or(newline), input) {
            if (input[at] != delimiter && input[at] != newline) || self.cells.len() > MOST_COLUMNS {
                break;
            }
            let start = at - input[from..at].trim_ascii_start().len();
            self.cells.push(Cell {
                start,
                end: start + input[start..at].trim_ascii_end().len(),
                form: Form::Plain,
            });
            from = at + 1;
            if input[at] == newline {
                self.copy(&input[..at], 0);
                return Some(Split::Row {
                    len: from,
                    lines: 1,
                });
            }
        }
        None
    }

    fn split_any(&mut self, input: &[u8], ended: bool) -> Split {
        let Syntax {
            delimiter,
            quote,
            newline,
            ..
        } = self.syntax;
        self.cells.clear();
        let (mut at, mut start, mut lines) = (self.after_padding(input, 0), 0, 1);
        while self.cells.len() <= MOST_COLUMNS {
            let rest = &input[at..];
            let Some(mut cell) = self.read_cell(rest, start) else {
                return if ended {
                    Split::OpenQuote
                } else {
                    Split::NeedsMore
                };
            };
            let typed = rest[..cell.read].trim_ascii_end();
            cell.written -= cell.read - typed.len();
            if quote.is_some() && typed.first() == quote.as_ref() {
                let breaks = memchr_iter(newline, typed).count();
                match is_enclosed(typed, &self.text[start..start + cell.written]) {
                    true => lines += breaks,
                    false if breaks > 0 => return Split::OpenQuote,
                    false => cell = self.read_with_its_quotes(typed, start),
                }
            }
            let form = if cell.written == 0 && !typed.is_empty() {
                Form::EmptyText
            } else {
                Form::Plain
            };
            self.has_empty_text |= form == Form::EmptyText;
            self.cells.push(Cell {
                start,
                end: start + cell.written,
                form,
            });

            (at, start) = (
                self.after_padding(input, at + cell.read),
                start + cell.written,
            );
            match input.get(at) {
                None if ended => return Split::Row { len: at, lines },
                None => return Split::NeedsMore,
                Some(byte) if *byte == newline => return Split::Row { len: at + 1, lines },
                Some(_) => at = self.after_padding(input, at + usize::from(delimiter != b' ')),
            }
        }
        Split::TooWide
    }

    #[inline]
    fn after_padding(&self, input: &[u8], at: usize) -> usize {
        let Syntax {
            delimiter, newline, ..
        } = self.syntax;
        let is_padding = |byte: &&u8| {
            byte.is_ascii_whitespace()
                && **byte != newline
                && (delimiter == b' ' || **byte != delimiter)
        };
        at + input[at..].iter().take_while(is_padding).count()
    }

    /// Puts the next cell into the text at `start`. `None` if the input ends within its quotes.
    #[inline]
    fn read_cell(&mut self, mut rest: &[u8], start: usize) -> Option<Lengths> {
        let Syntax {
            delimiter,
            quote,
            newline,
            joins_times,
        } = self.syntax;
        match rest.first() {
            None => {
                return Some(Lengths {
                    read: 0,
                    written: 0,
                });
            }
            Some(first) if *first == newline => {
                return Some(Lengths {
                    read: 0,
                    written: 0,
                });
            }
            Some(_) if delimiter != b' ' => {}
            first if first == quote.as_ref() => rest = &rest[..spaced::quoted_len(rest, newline)],
            _ => {
                return Some(
                    self.copy(&rest[..spaced::word_len(rest, newline, joins_times)], start),
                );
            }
        }
        match self.reader.read_field(rest, &mut self.text[start..]) {
            (ReadFieldResult::Field { .. }, read, written) => Some(Lengths {
                read: read - 1,
                written,
            }),
            (_, read, written) => self.end_cell().then_some(Lengths { read, written }),
        }
    }

    /// Readies the reader for a new cell, and says whether it was outside of quotes.
    fn end_cell(&mut self) -> bool {
        let delimiter = [self.syntax.delimiter];
        let ends = |reader: &mut csv_core::Reader| {
            matches!(
                reader.read_field(&delimiter, &mut [0]).0,
                ReadFieldResult::Field { .. }
            )
        };
        let was_outside = ends(&mut self.reader);
        if !was_outside {
            self.reader.reset();
            ends(&mut self.reader);
        }
        was_outside
    }

    /// Text after the closing quote shows that the quotes were part of the cell.
    fn read_with_its_quotes(&mut self, typed: &[u8], start: usize) -> Lengths {
        let len = match self.syntax.delimiter {
            b' ' => spaced::word_len(typed, self.syntax.newline, false),
            delimiter => memchr(delimiter, typed).unwrap_or(typed.len()),
        };
        self.copy(typed[..len].trim_ascii_end(), start)
    }

    fn copy(&mut self, cell: &[u8], start: usize) -> Lengths {
        self.text[start..start + cell.len()].copy_from_slice(cell);
        Lengths {
            read: cell.len(),
            written: cell.len(),
        }
    }
}

/// Whether a cell that starts with a quote is its value within two quotes, with those inside doubled.
fn is_enclosed(typed: &[u8], value: &[u8]) -> bool {
    typed.ends_with(&typed[..1])
        && typed.len() == value.len() + 2 + memchr_iter(typed[0], value).count()
}
