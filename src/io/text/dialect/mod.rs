//! Guesses how delimited text is laid out, from its first lines.

use std::fmt;

use datafusion::common::{Result, plan_err};

use super::delimited::{NO_DELIMITER, Split, Splitter, Syntax};
use super::kind::{is_missing_marker, looks_typed};
use crate::io::options::ReadOptions;

/// In order of preference, where two explain a file equally well.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];
const SAMPLE_ROWS: usize = 400;
const MOST_TITLE_ROWS: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Comments {
    None,
    Given(String),
    /// A line that starts with `# `, or with `#` if it is not as wide as the table. `#12` may be a key.
    Guessed,
}

#[derive(Debug, Clone)]
pub(super) struct Dialect {
    pub syntax: Syntax,
    pub comments: Comments,
    /// The header's cells. Without a header they are all empty.
    pub header: Vec<String>,
    pub header_line: Option<usize>,
    /// The byte and the line at which the rows start.
    pub start: usize,
    pub line: usize,
    /// How many rows of the sample are data.
    pub sample_rows: usize,
}

struct Row {
    cells: Vec<String>,
    start: (usize, usize),
    end: (usize, usize),
    is_comment: bool,
}

impl Row {
    /// The cells up to the last that is not empty.
    fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

fn one_byte(flag: &str, character: char) -> Result<u8> {
    match u8::try_from(character) {
        Ok(byte) if byte.is_ascii() && !b"\0\r\n".contains(&byte) => Ok(byte),
        _ => plan_err!("{flag} takes one ASCII character, not '{}'", character.escape_debug()),
    }
}

impl Dialect {
    pub fn guess(text: &[u8], ended: bool, options: &ReadOptions) -> Result<Self> {
        let lone_returns =
            text.windows(2).filter(|pair| pair[0] == b'\r' && !b"\r\n".contains(&pair[1])).count();
        let newline = if lone_returns > memchr::memchr_iter(b'\n', text).count() { b'\r' } else { b'\n' };
        let after_line = |(at, line): (usize, usize)| {
            (memchr::memchr(newline, &text[at..]).map_or(text.len(), |end| at + end + 1), line + 1)
        };
        let mut start =
            (0..options.skip_lines.unwrap_or(0).min(text.len())).fold((0, 1), |start, _| after_line(start));
        let mut delimiter = options.delimiter.map(|given| one_byte("--delimiter", given)).transpose()?;
        let first_line = text[start.0..after_line(start).0]
            .strip_prefix(b"\"")
            .unwrap_or(&text[start.0..after_line(start).0]);
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', declared, ref rest @ ..] = *first_line
            && declared.is_ascii()
            && declared != newline
            && rest.iter().all(|byte| b"\"\r\n".contains(byte) || *byte == declared)
        {
            (delimiter, start) = (delimiter.or(Some(declared)), after_line(start));
        }
        let quote = match options.quote.as_deref().map(|quote| (quote, quote.parse::<char>())) {
            None => Some(b'"'),
            Some(("none", _)) => None,
            Some((_, Ok(quote))) => Some(one_byte("--quote", quote)?),
            Some((other, _)) => return plan_err!("--quote takes one character or none, not '{other}'"),
        };
        let comments = match options.comment.as_deref() {
            None => Comments::Guessed,
            Some("none" | "") => Comments::None,
            Some(prefix) => Comments::Given(prefix.to_owned()),
        };
        let read_with = |delimiter: u8| {
            // The header shows whether `2026-03-01 10:00` between spaces is one column or two.
            let read = |joins_times| {
                let syntax = Syntax { delimiter, quote, newline, joins_times };
                lay_out(&sample(text, start, ended, syntax, &comments), syntax, &comments, options, start)
            };
            let (apart, joined) = (read(false), (delimiter == b' ').then(|| read(true)));
            joined.filter(|(_, merit)| (merit.0, merit.1) > (apart.1.0, apart.1.1)).unwrap_or(apart)
        };
        if let Some(delimiter) = delimiter {
            return Ok(read_with(delimiter).0);
        }
        let splits = DELIMITERS.into_iter().map(read_with).filter(|(dialect, _)| dialect.header.len() > 1);
        let single = read_with(NO_DELIMITER).0;
        // A name without any delimiter over rows such as `12,5` or `2026-03-01 10:00` is one column.
        let is_bare_name =
            |name: &String| single.has_header() && !name.bytes().any(|byte| DELIMITERS.contains(&byte));
        Ok(match splits.rev().max_by_key(|(_, merit)| *merit) {
            Some((split, _)) if split.has_header() || !single.header.iter().all(is_bare_name) => split,
            _ => single,
        })
    }

    pub fn has_header(&self) -> bool {
        self.header_line.is_some()
    }

    /// Whether a line at the start of `text` is a comment whatever its cells are.
    pub fn is_surely_comment(comments: &Comments, text: &[u8]) -> bool {
        match comments {
            Comments::None => false,
            Comments::Given(prefix) => text.starts_with(prefix.as_bytes()),
            Comments::Guessed => matches!(text, [b'#', b' ' | b'#' | b'\r' | b'\n', ..]),
        }
    }
}

fn sample(text: &[u8], mut at: (usize, usize), ended: bool, syntax: Syntax, comments: &Comments) -> Vec<Row> {
    let (mut rows, mut splitter): (Vec<Row>, _) = (Vec::new(), Splitter::new(syntax));
    let mut data_rows = 0;
    while at.0 < text.len() && data_rows < SAMPLE_ROWS {
        let line = &text
            [at.0..memchr::memchr(syntax.newline, &text[at.0..]).map_or(text.len(), |end| at.0 + end + 1)];
        // `#,name` is a header whose first column is called `#`.
        let hashed = *comments == Comments::Guessed && line[0] == b'#' && data_rows == 0;
        let names_hash =
            syntax.delimiter != b' ' && line[1..].trim_ascii_start().first() == Some(&syntax.delimiter);
        let is_comment = (Dialect::is_surely_comment(comments, line) || hashed) && !(hashed && names_hash);
        let (source, from, whole) = match comments {
            Comments::Given(prefix) if is_comment => (line, prefix.len(), true),
            _ if is_comment => (line, line.iter().take_while(|byte| **byte == b'#').count(), true),
            _ => (text, at.0, ended),
        };
        let end = match splitter.split(&source[from..], whole) {
            Split::Row { len, lines } if !is_comment => (at.0 + len, at.1 + lines),
            Split::NeedsMore => break,
            _ if is_comment || ended || line.ends_with(&[syntax.newline]) => (at.0 + line.len(), at.1 + 1),
            _ => break,
        };
        let cells = splitter.cells.iter();
        let cells =
            cells.map(|cell| String::from_utf8_lossy(&splitter.text[cell.start..cell.end]).into_owned());
        let mut row = Row { cells: cells.collect(), start: at, end, is_comment };
        // `#12,2026-03-01` above other rows of numbers and times is one of them.
        if hashed
            && !Dialect::is_surely_comment(comments, line)
            && row.cells.iter().skip(1).any(|cell| looks_typed(cell))
        {
            row.is_comment = false;
        }
        if row.filled() > 0 {
            data_rows += usize::from(!row.is_comment);
            rows.push(row);
        }
        at = end;
    }
    rows
}

/// How well a delimiter explains the sample. A greater one is better.
type Merit = (bool, bool, bool, usize, usize);

fn lay_out(
    all: &[Row],
    syntax: Syntax,
    comments: &Comments,
    options: &ReadOptions,
    start: (usize, usize),
) -> (Dialect, Merit) {
    let rows: Vec<&Row> = all.iter().filter(|row| !row.is_comment).collect();
    let fitting = |top: usize| {
        rows[top + 1..]
            .iter()
            .filter(|row| row.filled() <= rows[top].filled() && row.cells.len() >= rows[top].filled())
            .count()
    };
    let mostly_fit = |top: usize| 10 * fitting(top) >= 9 * (rows.len() - top - 1);
    let titles = if options.skip_lines.is_some() { 0 } else { rows.len().min(MOST_TITLE_ROWS) };
    // Anything above a header is a title. Without a header, only a line of one cell is.
    let header_row = (0..titles).find(|top| {
        rows[*top].filled() > 1 && mostly_fit(*top) && names_columns(rows[*top], &rows[top + 1..])
    });
    let under_data = |top: &usize| {
        *top > 0
            && rows[top - 1].cells.len() == rows[*top].cells.len()
            && rows[top - 1].filled() >= rows[*top].filled()
    };
    let header_row = header_row.filter(|top| !under_data(top) && options.header != Some(false));
    let top = header_row.or((0..titles).find(|top| rows[*top].filled() > 1)).unwrap_or(0);
    let last_comment = all
        .iter()
        .take_while(|row| rows.get(top).is_none_or(|top| row.start < top.start))
        .last()
        .filter(|row| row.is_comment);
    let header = match rows.get(top) {
        _ if options.header == Some(false) => None,
        Some(first)
            if names_columns(first, &rows[top + 1..])
                && (last_comment.is_none() || first.filled() == first.cells.len()) =>
        {
            Some(*first)
        }
        Some(first) => {
            let fits = |comment: &&Row| {
                (first.filled()..=first.cells.len()).contains(&comment.filled())
                    && names_columns(comment, &rows[top..])
            };
            last_comment.filter(fits).or(Some(*first)
                .filter(|first| options.header == Some(true) || names_columns(first, &rows[top + 1..])))
        }
        None => last_comment,
    };
    let data = &rows[rows.len().min(top + usize::from(header.is_some_and(|header| !header.is_comment)))..];
    let width = match header {
        Some(header) => {
            data.iter().map(|row| row.filled()).fold(header.filled(), usize::max).min(header.cells.len())
        }
        None => data
            .first()
            .map_or(0, |first| first.cells.len().min(data.iter().map(|row| row.filled()).max().unwrap_or(0))),
    };
    let (start, line) =
        header.map(|header| header.end).or(data.first().map(|row| row.start)).unwrap_or(start);
    let names = header.map_or_else(|| vec![String::new(); width], |header| header.cells[..width].to_vec());

    let regular = data.iter().filter(|row| row.filled() <= width && row.cells.len() >= width).count();
    let typed = (0..width).filter(|column| is_typed(data, *column)).count();
    let plain_names = !names.iter().any(|name| name.contains(['\t', ';', '|', ',']));
    let merit = (
        header.is_some() && typed > 0,
        10 * regular >= 9 * data.len(),
        plain_names,
        100 * typed / width.max(1),
        regular,
    );
    (
        Dialect {
            syntax,
            comments: comments.clone(),
            header: names,
            header_line: header.map(|header| header.start.1),
            start,
            line,
            sample_rows: data.len(),
        },
        merit,
    )
}

/// Whether most of the column's cells are numbers or times.
fn is_typed(rows: &[&Row], column: usize) -> bool {
    let cells = rows
        .iter()
        .take(50)
        .filter_map(|row| row.cells.get(column))
        .filter(|cell| !cell.is_empty() && !is_missing_marker(cell.as_bytes()));
    let (typed, other): (Vec<_>, Vec<_>) = cells.partition(|cell| looks_typed(cell));
    typed.len() > other.len()
}

/// A header has no numbers or times, or else a word above a column of them.
fn names_columns(row: &Row, below: &[&Row]) -> bool {
    let is_word =
        |cell: &String| !cell.is_empty() && !looks_typed(cell) && !is_missing_marker(cell.as_bytes());
    let words_over_typed = || {
        (0..row.cells.len()).filter(|column| is_word(&row.cells[*column]) && is_typed(below, *column)).count()
    };
    let has_clock_time = row.cells.iter().any(|cell| looks_typed(cell) && cell.contains(':'));
    !row.cells.iter().any(|cell| looks_typed(cell)) || (!has_clock_time && words_over_typed() > 0)
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.syntax.delimiter {
            NO_DELIMITER => f.write_str("one column"),
            b' ' => f.write_str("separated by spaces"),
            b'\t' => f.write_str("separated by tabs"),
            other => write!(f, "separated by '{}'", char::from(other)),
        }?;
        write!(
            f,
            ", {}, rows from line {}",
            if self.has_header() { "with a header" } else { "no header" },
            self.line
        )
    }
}
