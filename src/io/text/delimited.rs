//! Splits one row of delimited text into cells.
//!
//! The `csv` crates cannot split on runs of spaces, take a quote after padding for text, and accept
//! a quote that never closes, which would swallow the rest of a file without a word.

use memchr::{memchr, memchr3_iter};

use super::times;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Syntax {
    /// A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub newline: u8,
    /// Between runs of spaces, a date and the time of day after it are one cell.
    pub joins_times: bool,
}

/// A delimiter that text never holds, for a table of one column.
pub(super) const NO_DELIMITER: u8 = 0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Text of unknown type. Empty, it is NULL.
    Plain,
    /// The same, with its quotes still doubled.
    Escaped,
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
    pub const NULL: Self = Self { start: 0, end: 0, form: Form::Plain };

    pub fn is_null(self) -> bool {
        self.start == self.end && self.form == Form::Plain
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Split {
    /// The row ends before this byte, after this many line breaks.
    Row {
        next: usize,
        lines: usize,
    },
    NeedsMore,
    OpenQuote,
}

impl Syntax {
    /// Splits the row at `start`. `ended` says that `text` is all there is.
    #[inline]
    pub fn split(self, text: &[u8], start: usize, ended: bool, cells: &mut Vec<Cell>) -> Split {
        cells.clear();
        if self.delimiter != b' ' {
            let (mut from, quote) = (start, self.quote.unwrap_or(self.newline));
            for at in memchr3_iter(self.delimiter, self.newline, quote, &text[start..]).map(|at| start + at) {
                if text[at] != self.delimiter && text[at] != self.newline {
                    break;
                }
                cells.push(trimmed(text, from, at));
                from = at + 1;
                if text[at] == self.newline {
                    return Split::Row { next: from, lines: 1 };
                }
            }
            cells.clear();
        }
        self.split_with_care(text, start, ended, cells)
    }

    fn split_with_care(self, text: &[u8], mut at: usize, ended: bool, cells: &mut Vec<Cell>) -> Split {
        let (spaced, mut lines) = (self.delimiter == b' ', 1);
        let ends_cell =
            |byte: u8| byte == self.delimiter || byte == self.newline || (spaced && byte == b'\t');
        let skip_padding = |at: usize| {
            let is_padding = |byte: &&u8| {
                byte.is_ascii_whitespace() && **byte != self.newline && (spaced || **byte != self.delimiter)
            };
            at + text[at..].iter().take_while(is_padding).count()
        };
        loop {
            at = skip_padding(at);
            let mut quoted = None;
            if let Some(quote) = self.quote.filter(|quote| text.get(at) == Some(quote)) {
                let Some((close, form)) = closing_quote(text, at + 1, quote) else {
                    return if ended { Split::OpenQuote } else { Split::NeedsMore };
                };
                let after = skip_padding(close + 1);
                let inner_lines = memchr::memchr_iter(self.newline, &text[at..close]).count();
                // Text after the closing quote shows that the quotes were part of the cell.
                if text.get(after).is_none_or(|byte| ends_cell(*byte)) || (spaced && after > close + 1) {
                    (quoted, at, lines) =
                        (Some(Cell { start: at + 1, end: close, form }), after, lines + inner_lines);
                } else if inner_lines > 0 {
                    return Split::OpenQuote;
                }
            }
            let cell = quoted.unwrap_or_else(|| {
                let end_of =
                    |from: usize| from + text[from..].iter().take_while(|byte| !ends_cell(**byte)).count();
                let (from, mut end) = (at, end_of(at));
                while spaced
                    && text.get(end) == Some(&b' ')
                    && self.continues(&text[from..end], &text[end + 1..end_of(end + 1)])
                {
                    end = end_of(end + 1);
                }
                at = if spaced { skip_padding(end) } else { end };
                trimmed(text, from, end)
            });
            cells.push(cell);
            match text.get(at) {
                None if ended => return Split::Row { next: at, lines },
                None => return Split::NeedsMore,
                Some(byte) if *byte == self.newline => return Split::Row { next: at + 1, lines },
                Some(_) => at += usize::from(!spaced),
            }
        }
    }

    /// Whether a word that follows a cell after one space is part of the same time.
    fn continues(self, cell: &[u8], word: &[u8]) -> bool {
        let is_log_stamp =
            matches!((cell, word.trim_ascii_end()), ([b'[', b'0'..=b'9', ..], [b'+' | b'-', .., b']']));
        is_log_stamp
            || (self.joins_times
                && !word.trim_ascii().is_empty()
                && times::read([cell, word.trim_ascii_end()].join(&b' ').as_slice()).is_some())
    }

    /// Undoubles the quotes of a cell, in place.
    pub fn unescape(self, text: &mut [u8], cell: &mut Cell) {
        let (mut read, mut written) = (cell.start, cell.start);
        while read < cell.end {
            text[written] = text[read];
            read += 1 + usize::from(Some(text[read]) == self.quote);
            written += 1;
        }
        *cell = Cell { start: cell.start, end: written, form: Form::Plain };
    }
}

#[inline]
fn trimmed(text: &[u8], mut start: usize, mut end: usize) -> Cell {
    while start < end && text[end - 1] <= b' ' && text[end - 1].is_ascii_whitespace() {
        end -= 1;
    }
    while start < end && text[start] <= b' ' && text[start].is_ascii_whitespace() {
        start += 1;
    }
    Cell { start, end, form: Form::Plain }
}

fn closing_quote(text: &[u8], mut at: usize, quote: u8) -> Option<(usize, Form)> {
    let mut form = Form::Plain;
    loop {
        at += memchr(quote, &text[at..])?;
        if text.get(at + 1) != Some(&quote) {
            return Some((at, form));
        }
        (at, form) = (at + 2, Form::Escaped);
    }
}
