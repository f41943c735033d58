//! A window of text that slides over a stream.
//!
//! ```text
//! dropped │ consumed │ unread, and known to be whole characters │ part of a character
//!         0        start                                     checked            text.len()
//! ```
//!
//! Rows are split in place, from `start`. Only [`Buffer::fill`] reads, and so only it can wait.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};

use datafusion::common::{DataFusionError, Result};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use memchr::{memchr, memchr_iter, memmem};

use super::decoding::Decoded;
use crate::source::error::{ReadError, TextProblem, cannot_read};

const CHUNK: usize = 1 << 18;
pub(crate) const LONGEST_ROW: usize = 64 << 20;

pub(crate) struct Buffer {
    pub name: String,
    pub source: Decoded,
    text: Vec<u8>,
    /// How much of the text is known to be whole characters.
    checked: usize,
    /// The first byte not yet consumed, and its line.
    pub start: usize,
    pub line: usize,
    /// The same for the row that was last consumed. They hold until more is read.
    last_row: (usize, usize),
    pub ended: bool,
    /// The bytes before `text`.
    pub dropped: u64,
    /// The source may still grow, so a last line without a line break is not a complete row yet.
    pub may_grow: bool,
    /// Such a source has given all that it has for this run. It never counts as `ended`.
    pub is_drained: bool,
    /// A `start` and its line to come back to. Nothing from there on is dropped.
    held: Option<(usize, usize)>,
    /// Without this, a zero byte shows that the bytes are no text.
    pub allows_zero_bytes: bool,
    /// A byte that is no text spoils only its row. It is overwritten with `?`, and its place noted.
    pub marks_bad_bytes: bool,
    /// Those places, in rising order, counted as [`consumed`](Self::consumed) is.
    bad_bytes: Vec<u64>,
}

impl Buffer {
    pub fn new(name: &str, source: Decoded) -> Self {
        Self {
            name: name.to_owned(),
            source,
            text: Vec::new(),
            checked: 0,
            start: 0,
            line: 1,
            last_row: (0, 1),
            ended: false,
            dropped: 0,
            may_grow: false,
            is_drained: false,
            held: None,
            allows_zero_bytes: false,
            marks_bad_bytes: false,
            bad_bytes: Vec::new(),
        }
    }

    pub fn consumed(&self) -> u64 {
        self.dropped + self.start as u64
    }

    pub fn unread(&self) -> &[u8] {
        &self.text[self.start..self.checked]
    }

    /// Notes that a row starts here.
    #[inline]
    pub fn start_row(&mut self) {
        self.last_row = (self.start, self.line);
    }

    /// The line and the text of the row that was last consumed, without its line end.
    pub fn last_row(&self) -> (usize, Cow<'_, str>) {
        let (start, line) = self.last_row;
        let mut text = &self.text[start..self.start];
        while let [rest @ .., b'\n' | b'\r'] = text {
            text = rest;
        }
        (line, String::from_utf8_lossy(text))
    }

    /// The line at which that row starts.
    #[inline]
    pub fn last_line(&self) -> usize {
        self.last_row.1
    }

    /// Whether any of the text that it holds was overwritten.
    pub fn has_bad_bytes(&self) -> bool {
        !self.bad_bytes.is_empty()
    }

    #[inline]
    pub fn last_row_has_bad_bytes(&self) -> bool {
        let first = || {
            self.bad_bytes
                .partition_point(|place| *place < self.dropped + self.last_row.0 as u64)
        };
        !self.bad_bytes.is_empty()
            && self
                .bad_bytes
                .get(first())
                .is_some_and(|place| *place < self.consumed())
    }

    /// Where the row that was last consumed starts, for [`go_back_to`](Self::go_back_to). It holds until more is read.
    pub fn start_of_last_row(&self) -> (usize, usize) {
        self.last_row
    }

    pub fn go_back_to(&mut self, place: (usize, usize)) {
        (self.start, self.line) = place;
    }

    /// Keeps the text from here on, so that it can be read once more.
    pub fn hold(&mut self) {
        self.held = Some((self.start, self.line));
    }

    /// Goes back to where it was told to [`hold`](Self::hold).
    pub fn rewind(&mut self) {
        if let Some(held) = self.held.take() {
            (self.start, self.line) = held;
        }
    }

    fn first_kept(&self) -> usize {
        self.held.map_or(self.start, |(start, _)| start)
    }

    /// It holds the longest row and its line end, and no more.
    pub fn is_full(&self) -> bool {
        self.text.len() - self.first_kept() > LONGEST_ROW
    }

    /// Consumes a whole line, and returns it.
    pub fn take_line(&mut self, newline: u8) -> Option<&[u8]> {
        let unread = self.unread();
        let last = Some(unread.len()).filter(|len| *len > 0 && self.ended);
        let len = memchr(newline, unread).map(|end| end + 1).or(last)?;
        (self.start, self.line) = (self.start + len, self.line + 1);
        Some(&self.text[self.start - len..self.start])
    }

    /// Reads until so many bytes are unread, or there are no more, or no more fit.
    pub fn fill_to(&mut self, wanted: usize) -> Result<()> {
        while !self.ended && !self.is_full() && self.unread().len() < wanted {
            self.fill()?;
        }
        Ok(())
    }

    /// Reads once more from the source. It drops what has been consumed.
    pub fn fill(&mut self) -> Result<()> {
        if self.is_full() {
            return Err(self.error(TextProblem::RowTooLong(LONGEST_ROW >> 20)));
        }
        debug_assert!(self.start <= self.checked && self.checked <= self.text.len());
        let used = self.first_kept();
        self.text.drain(..used);
        self.dropped += used as u64;
        self.bad_bytes.retain(|place| *place >= self.dropped);
        self.checked -= used;
        self.start -= used;
        self.held = self.held.map(|(_, line)| (0, line));

        // A long row is scanned again after each read, so reads grow with it.
        let (kept, mut filled) = (self.text.len(), self.text.len());
        let room = (kept + kept.max(CHUNK)).min(LONGEST_ROW + 1);
        let least = if kept > 4 * CHUNK {
            kept.midpoint(room)
        } else {
            kept
        };
        self.text.resize(room, 0);
        while !self.ended && !self.is_drained && filled <= least {
            match self.source.read(&mut self.text[filled..]) {
                Ok(0) if self.may_grow => self.is_drained = true,
                Ok(read) => (filled, self.ended) = (filled + read, read == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(cannot_read(&self.name, error)),
            }
        }
        self.text.truncate(filled);
        self.check()
    }

    fn check(&mut self) -> Result<()> {
        while let Some((at, len, problem)) = self.first_bad_bytes() {
            self.checked += at;
            if !self.marks_bad_bytes {
                self.line += memchr_iter(b'\n', &self.text[self.start..self.checked]).count();
                return Err(self.error(problem));
            }
            self.bad_bytes.push(self.dropped + self.checked as u64);
            self.text[self.checked..][..len].fill(b'?');
        }
        Ok(())
    }

    /// Their place and number beyond what is checked. If there are none, the whole characters count as checked.
    fn first_bad_bytes(&mut self) -> Option<(usize, usize, TextProblem)> {
        let (new, encoding) = (&self.text[self.checked..], self.source.encoding());
        let (whole, is_bad) = match std::str::from_utf8(new) {
            Ok(_) => (new.len(), false),
            Err(error) => (
                error.valid_up_to(),
                error.error_len().is_some() || self.ended,
            ),
        };
        // The decoder writes this character for a bad byte. Only Unicode can hold it for its own sake.
        let may_be_replaced = ![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding);
        let replaced = may_be_replaced
            .then(|| memmem::find(new, "\u{fffd}".as_bytes()))
            .flatten();

        let bad = replaced
            .map(|at| (at, "\u{fffd}".len()))
            .or(is_bad.then_some((whole, 1)));
        let before_bad = &new[..bad.map_or(new.len(), |(at, _)| at)];
        // UTF-16 without its mark, and most that is no text at all, shows best by its zeros.
        let searched = if self.marks_bad_bytes {
            before_bad
        } else {
            new
        };
        if let Some(at) = memchr(0, searched).filter(|_| !self.allows_zero_bytes) {
            let zeros = new[at..].iter().take_while(|byte| **byte == 0).count();
            return Some((at, zeros, TextProblem::ZeroByte));
        }
        if bad.is_none() {
            self.checked += whole;
        }
        bad.map(|(at, len)| (at, len, TextProblem::Encoding(encoding.name())))
    }

    /// An error at the current line.
    pub fn error(&self, problem: TextProblem) -> DataFusionError {
        let (name, line) = (self.name.clone(), self.line);
        ReadError::Text {
            name,
            line,
            problem,
        }
        .into()
    }
}
