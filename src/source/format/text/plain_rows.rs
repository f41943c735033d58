//! Splits many rows of delimited text at once, for as long as they are plain.
//!
//! A plain row is one line with a cell for each column, which is either bare or wholly within two quotes. Nearly every
//! row of nearly every file is. It stops before any other line, which `delimited` then splits, so the two must agree.

use super::delimited::Syntax;
use crate::source::schema::record::Span;

/// The text of a block stays in the processor's cache while its columns are read.
const MOST_BYTES: usize = 1 << 16;
const WORDS_AHEAD: usize = 8;

#[derive(Default)]
pub(super) struct PlainRows {
    /// Row after row.
    pub cells: Vec<Span>,
    /// For each row, the place after its line end.
    pub ends: Vec<usize>,
}

impl PlainRows {
    /// Splits up to `most` rows of `width` cells from the start of `text`. A line that starts with `comment` is none.
    pub fn split(
        &mut self,
        text: &[u8],
        syntax: Syntax,
        comment: Option<u8>,
        width: usize,
        most: usize,
    ) {
        self.cells.clear();
        self.ends.clear();
        let text = &text[..text.len().min(MOST_BYTES)];
        let (mut marks, mut start) = (Marks::new(text, syntax), 0);
        while self.ends.len() < most
            && text.get(start).is_some_and(|first| Some(*first) != comment)
            && let Some(end) = self.split_row(&mut marks, start, width)
        {
            self.ends.push(end);
            start = end;
        }
        self.cells.truncate(self.ends.len() * width);
    }

    #[inline(always)]
    fn split_row(&mut self, marks: &mut Marks, mut start: usize, width: usize) -> Option<usize> {
        let (
            text,
            Syntax {
                delimiter, newline, ..
            },
            mut filled,
        ) = (marks.text, marks.syntax, 0);
        for left in (0..width).rev() {
            let (mut end, ending) = (marks.next()?, if left == 0 { newline } else { delimiter });
            let cell = match text[end] == ending {
                true => trimmed(text, start, end),
                false => marks.quoted(start, &mut end, ending)?,
            };
            filled |= cell.end - cell.start;
            self.cells.push(cell);
            start = end + 1;
        }
        (filled > 0).then_some(start)
    }
}

#[inline(always)]
fn trimmed(text: &[u8], start: usize, end: usize) -> Span {
    let cell = &text[start..end];
    match cell {
        [b'!'..=u8::MAX, .., b'!'..=u8::MAX] => Span::new(start, end),
        _ => {
            let start = end - cell.trim_ascii_start().len();
            Span::new(start, start + cell.trim_ascii().len())
        }
    }
}

/// The places of the delimiters, line ends and quotes in a text, but for its last few bytes.
struct Marks<'a> {
    text: &'a [u8],
    syntax: Syntax,
    /// Where the bytes end that have been looked at.
    seen: usize,
    /// A bit for each of the last 64 of those that is a mark still to be given.
    bits: u64,
    /// The same for the bytes that follow, at the place of their number. They are found several words ahead, so that no
    /// row waits for them.
    ahead: [u64; WORDS_AHEAD],
}

impl<'a> Marks<'a> {
    fn new(text: &'a [u8], syntax: Syntax) -> Self {
        Self {
            text,
            syntax,
            seen: 0,
            bits: 0,
            ahead: [0; _],
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            let word = self.seen / 64 % WORDS_AHEAD;
            if word == 0 {
                find_marks(&self.text[self.seen..], self.syntax, &mut self.ahead);
            }
            self.bits = *self
                .ahead
                .get(word)
                .filter(|_| self.seen + 64 <= self.text.len())?;
            self.seen += 64;
        }
        let place = self.seen - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(place)
    }

    /// The text of a cell whose first mark, at `end`, is not its `ending`, if it is text within two quotes. `end` is then
    /// moved on to that ending.
    #[inline(always)]
    fn quoted(&mut self, start: usize, end: &mut usize, ending: u8) -> Option<Span> {
        let (
            text,
            Syntax {
                delimiter, quote, ..
            },
        ) = (self.text, self.syntax);
        let quote = quote.filter(|quote| *end == start && text[start] == *quote)?;
        let mut closing = self.next()?;
        while text[closing] == delimiter {
            closing = self.next()?;
        }
        *end = self.next()?;
        let is_closed = text[closing] == quote && matches!(text[closing + 1..*end], [] | [b'\r']);
        (is_closed && text[*end] == ending && closing > start + 1)
            .then(|| Span::new(start + 1, closing))
    }
}

/// A bit for each byte that is a mark. The compiler compares many bytes at once, and a product gathers eight results.
#[inline(never)]
fn find_marks(text: &[u8], syntax: Syntax, words: &mut [u64; WORDS_AHEAD]) {
    let Syntax {
        delimiter,
        quote,
        newline,
        ..
    } = syntax;
    let quote = quote.unwrap_or(newline);
    let gathered =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    for (word, bytes) in words.iter_mut().zip(text.as_chunks::<64>().0) {
        let mut are_marks = [0; 64];
        for (is_mark, byte) in are_marks.iter_mut().zip(bytes) {
            *is_mark = u8::from((*byte == delimiter) | (*byte == newline) | (*byte == quote));
        }
        let eights = are_marks.as_chunks().0.iter().rev();
        *word = eights.fold(0, |bits, eight| bits << 8 | gathered(eight));
    }
}

#[cfg(test)]
mod tests {
    use super::super::delimited::{Split, Splitter};
    use super::*;
    use crate::source::schema::record::Form;

    #[test]
    fn every_row_is_split_as_it_would_be_alone() {
        let pieces = [
            "a", "12", "é", " ", "\t", "\r", "\n", ",", "\"", "\"x,y\"", "\"\"", "#",
        ];
        let (mut rng, mut compared) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let delimiter = [b',', b'\t'][rng.usize(..2)];
            let (quote, width) = (Some(b'"').filter(|_| rng.u8(..4) > 0), rng.usize(1..4));
            let syntax = Syntax {
                delimiter,
                quote,
                newline: b'\n',
                joins_times: false,
            };
            let mut text = Vec::new();
            for cell in 1..=12 * width {
                for _ in 0..rng.usize(1..3) {
                    let usual = if rng.u8(..8) == 0 { pieces.len() } else { 4 };
                    text.extend(pieces[rng.usize(..usual)].bytes());
                }
                text.push(if cell % width == 0 { b'\n' } else { delimiter });
            }
            text.extend([b'.'; 64]);

            let (mut rows, mut splitter, mut start) =
                (PlainRows::default(), Splitter::new(syntax), 0);
            rows.split(&text, syntax, None, width, 100);
            for (cells, end) in rows.cells.chunks(width).zip(rows.ends) {
                let split = splitter.split(&text[start..], true);
                assert_eq!(
                    split,
                    Split::Row {
                        len: end - start,
                        lines: 1
                    }
                );
                let alone = splitter
                    .cells
                    .iter()
                    .map(|cell| (&splitter.text[cell.start..cell.end], cell.form));
                let together = cells.iter().map(|cell| (cell.of(&text), Form::Plain));
                assert!(
                    together.eq(alone),
                    "{:?}",
                    String::from_utf8_lossy(&text[start..end])
                );
                (start, compared) = (end, compared + 1);
            }
        }
        assert!(compared > 5000, "{compared}");
    }
}
