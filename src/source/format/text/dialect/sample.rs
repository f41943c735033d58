//! The first rows of delimited text, as one delimiter would split them.
//!
//! A sample is bounded in rows and in cells, so guessing takes about the same time for any file. It notes whether more
//! text could add to it, which tells a live input when it has waited long enough.

use memchr::{memchr, memmem};

use super::comments::Comments;
use crate::source::format::text::delimited::{NO_DELIMITER, Split, Splitter, Syntax};
use crate::source::schema::kind::{is_missing_marker, looks_typed};

const MOST_ROWS: usize = 400;
const MOST_CELLS: usize = 1 << 20;
/// Of more comments than this, only the last above the first row is split, as it may be the header.
const MOST_COMMENTS: usize = 100;
/// Lines that are empty or comments.
pub(crate) const MOST_IDLE_LINES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Place {
    pub byte: usize,
    pub line: usize,
}

/// The start of an input.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub text: &'a [u8],
    /// The text is all there is.
    pub ended: bool,
    pub start: Place,
}

impl<'a> Head<'a> {
    /// The line at a place, with its end, and the place after it.
    pub fn line_at(&self, at: Place, newline: u8) -> (&'a [u8], Place) {
        let end =
            memchr(newline, &self.text[at.byte..]).map_or(self.text.len(), |end| at.byte + end + 1);
        (
            &self.text[at.byte..end],
            Place {
                byte: end,
                line: at.line + 1,
            },
        )
    }
}

pub(crate) struct Row<'a> {
    pub typed: &'a [u8],
    pub cells: Vec<String>,
    pub start: Place,
    pub end: Place,
    pub is_comment: bool,
}

impl Row<'_> {
    /// The cells up to the last that is not empty.
    pub fn filled(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }

    pub fn fits(&self, width: usize) -> bool {
        (self.filled()..=self.cells.len()).contains(&width)
    }

    pub fn has_typed_cell(&self) -> bool {
        self.cells.iter().any(|cell| looks_typed(cell))
    }

    /// Whether one of its first cells is in quotes that it does not need.
    pub fn quotes_needlessly(&self) -> bool {
        let is_plain = |cell: &&String| {
            !cell.is_empty()
                && cell
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte))
        };
        let mut plain = self
            .cells
            .iter()
            .take(50)
            .filter(is_plain)
            .map(|cell| format!("\"{cell}\""));
        plain.any(|quoted| {
            // `"say ""hi"""` holds `"hi"`, but not as a cell.
            let mut found = memmem::find_iter(self.typed, quoted.as_bytes());
            found.any(|at| at == 0 || self.typed[at - 1] != b'"')
        })
    }
}

/// Whether most of the column's cells are numbers or times.
pub(crate) fn is_typed(rows: &[&Row], column: usize) -> bool {
    let cells = rows.iter().take(50).filter_map(|row| row.cells.get(column));
    let values = cells.filter(|cell| !cell.is_empty() && !is_missing_marker(cell.as_bytes()));
    let (typed, other): (Vec<_>, Vec<_>) = values.partition(|cell| looks_typed(cell));
    typed.len() > other.len()
}

pub(crate) struct Sample<'a> {
    pub syntax: Syntax,
    pub rows: Vec<Row<'a>>,
    /// The comments above the first row that are not among the rows.
    pub more_comments: usize,
    /// More text would not add to it.
    pub is_complete: bool,
}

impl<'a> Sample<'a> {
    pub fn take(head: Head<'a>, syntax: Syntax, comments: &Comments) -> Self {
        let mut sample = Self {
            syntax,
            rows: Vec::new(),
            more_comments: 0,
            is_complete: false,
        };
        let (mut at, mut splitter) = (head.start, Splitter::new(syntax));
        let (mut data_rows, mut cells, mut idle_lines) = (0, 0, 0);
        while at.byte < head.text.len() && !sample.is_complete {
            let Some(row) = row_at(head, at, &mut splitter, comments, data_rows == 0) else {
                break;
            };
            at = row.end;

            let is_lone_null = syntax.delimiter == NO_DELIMITER && row.typed.starts_with(b"\"\"");
            let is_blank = row.filled() == 0 && !is_lone_null;
            let comments_kept = sample.rows.len() - data_rows;
            idle_lines += usize::from(is_blank || row.is_comment);
            match row {
                _ if is_blank => {}
                Row {
                    is_comment: true, ..
                } if comments_kept < MOST_COMMENTS => sample.rows.push(row),
                Row {
                    is_comment: true, ..
                } if data_rows == 0 => {
                    sample.rows[MOST_COMMENTS - 1] = row;
                    sample.more_comments += 1;
                }
                Row {
                    is_comment: true, ..
                } => {}
                _ => {
                    (data_rows, cells) = (data_rows + 1, cells + row.cells.len());
                    sample.rows.push(row);
                }
            }
            sample.is_complete =
                data_rows >= MOST_ROWS || cells > MOST_CELLS || idle_lines > MOST_IDLE_LINES;
        }
        sample
    }
}

/// `None` if the row is not all there.
fn row_at<'a>(
    head: Head<'a>,
    start: Place,
    splitter: &mut Splitter,
    comments: &Comments,
    is_above_rows: bool,
) -> Option<Row<'a>> {
    let Syntax {
        delimiter, newline, ..
    } = splitter.syntax;
    let (line, after_line) = head.line_at(start, newline);
    let is_whole = head.ended || line.ends_with(&[newline]);
    let is_sure = comments.marks(line);
    let is_hashed = *comments == Comments::Guessed && line[0] == b'#' && is_above_rows;
    // `#,name` is a header whose first column is called `#`.
    let names_hash =
        is_hashed && delimiter != b' ' && line[1..].trim_ascii_start().first() == Some(&delimiter);
    let is_comment = (is_sure || is_hashed) && !names_hash;

    let split = match is_comment {
        true => splitter.split(comments.without_mark(line), true),
        false => splitter.split(&head.text[start.byte..], head.ended),
    };
    let end = match split {
        Split::Row { len, lines } if !is_comment => Place {
            byte: start.byte + len,
            line: start.line + lines,
        },
        Split::NeedsMore => return None,
        _ if is_whole => after_line,
        _ => return None,
    };
    let texts = splitter
        .cells
        .iter()
        .map(|cell| &splitter.text[cell.start..cell.end]);
    let mut cells: Vec<_> = texts
        .map(|text| String::from_utf8_lossy(text).into_owned())
        .collect();
    if cells.iter().all(String::is_empty) {
        cells.truncate(1);
    }
    // `#12,2026-03-01` above other rows of numbers and times is one of them.
    let is_data = is_hashed && !is_sure && cells.iter().skip(1).any(|cell| looks_typed(cell));
    Some(Row {
        typed: &head.text[start.byte..end.byte],
        cells,
        start,
        end,
        is_comment: is_comment && !is_data,
    })
}
