//! Guesses how delimited text is laid out, from its first lines.
//!
//! It splits a `sample` by each possible delimiter, finds a `layout` for each, and takes the one that explains the text
//! best. The result is a [`Dialect`], with a guess for each choice that the user should hear of.

mod comments;
mod fields_line;
mod layout;
mod sample;

use std::fmt;

use datafusion::common::{Result, plan_err};

use super::delimited::{NO_DELIMITER, Syntax};
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::guess::Guess;
pub(crate) use comments::Comments;
use fields_line::FieldsLine;
pub(crate) use fields_line::names_in as names_in_fields_line;
use layout::Layout;
use sample::Sample;
pub(crate) use sample::{Head, MOST_IDLE_LINES, Place};

/// In order of preference, where two explain a file equally well.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];

#[derive(Debug, Clone)]
pub(crate) struct Dialect {
    pub syntax: Syntax,
    pub comments: Comments,
    /// The header's cells. Without a header they are all empty.
    pub header: Vec<String>,
    pub header_line: Option<usize>,
    pub has_fields_line: bool,
    /// Where the rows start.
    pub start: Place,
    /// How many rows of the sample are data.
    pub sample_rows: usize,
    /// More text would not add to the sample.
    pub is_final: bool,
    /// The sample holds nothing but comments and empty lines.
    pub is_barren: bool,
    /// Only cells that need quotes have them, so `""` is meant as more than an empty cell.
    pub quotes_sparingly: bool,
    pub guesses: Vec<Guess>,
}

/// `\r` if most lines end in it alone, and the first does.
pub(crate) fn newline_of(text: &[u8]) -> u8 {
    let is_lone_return = |at: &usize| {
        text[*at] == b'\r' && text.get(at + 1).is_some_and(|next| !b"\r\n".contains(next))
    };
    let lone_returns = memchr::memchr_iter(b'\r', text)
        .filter(is_lone_return)
        .count();
    let mut in_quotes = false;
    let mut breaks = memchr::memchr3_iter(b'"', b'\r', b'\n', text).filter(|at| {
        in_quotes ^= text[*at] == b'"';
        !in_quotes && (text[*at] == b'\n' || is_lone_return(at))
    });
    let is_first = breaks.next().is_none_or(|at| text[at] == b'\r');
    if is_first && lone_returns > memchr::memchr_iter(b'\n', text).count() {
        b'\r'
    } else {
        b'\n'
    }
}

impl Dialect {
    /// `declared` are the names that the options give types for.
    pub fn guess(mut head: Head, options: &ReadOptions, declared: &[String]) -> Result<Self> {
        let newline = options.newline.unwrap_or_else(|| newline_of(head.text));
        let mut delimiter = options
            .delimiter
            .map(|given| one_byte("`delimiter`", given))
            .transpose()?;
        let (first_line, after) = head.line_at(head.start, newline);
        if let Some(named) = separator_named_in(first_line).filter(|named| *named != newline) {
            (delimiter, head.start) = (delimiter.or(Some(named)), after);
        }
        let syntax = Syntax {
            delimiter: NO_DELIMITER,
            quote: quote(options)?,
            newline,
            joins_times: false,
        };
        let delimiters = delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]);
        let comments = Comments::of(options.comment.as_deref());

        let may_have_fields_line = options.header != Some(false) && comments.marks(b"# ");
        if let Some(fields) = FieldsLine::find(head, newline).filter(|_| may_have_fields_line) {
            return Ok(Self::under(fields, head, syntax, &delimiters));
        }
        let read_with = |delimiter, joins_times| {
            let sample = Sample::take(
                head,
                Syntax {
                    delimiter,
                    joins_times,
                    ..syntax
                },
                &comments,
            );
            Reading::of(
                &Layout::of(&sample, options, declared),
                head,
                &comments,
                options,
            )
        };
        let split_by = |delimiter: u8| {
            let apart = read_with(delimiter, false);
            let joined = (delimiter == b' ').then(|| read_with(b' ', true));
            // The header shows whether `2026-03-01 10:00` between spaces is one column or two.
            let fit = |it: &Reading| (it.merit.has_typed_column_with_name, it.merit.most_rows_fit);
            joined
                .filter(|joined| fit(joined) > fit(&apart))
                .unwrap_or(apart)
        };
        Ok(match delimiter {
            Some(given) => split_by(given).dialect,
            None => best(
                delimiters.into_iter().map(split_by).collect(),
                read_with(NO_DELIMITER, false),
            ),
        })
    }

    /// The delimiter is the first that gives the first row a cell for each name.
    fn under(fields: FieldsLine, head: Head, syntax: Syntax, delimiters: &[u8]) -> Self {
        let comments = Comments::Given("#".to_owned());
        let take = |delimiter: &u8| {
            Sample::take(
                Head {
                    start: fields.end,
                    ..head
                },
                Syntax {
                    delimiter: *delimiter,
                    ..syntax
                },
                &comments,
            )
        };
        let misfit = |sample: &Sample| {
            let first = sample.rows.iter().find(|row| !row.is_comment);
            first.map(|row| row.cells.len().abs_diff(fields.names.len()))
        };
        let sample = delimiters
            .iter()
            .map(take)
            .min_by_key(misfit)
            .unwrap_or_else(|| take(&NO_DELIMITER));
        Self {
            syntax: sample.syntax,
            sample_rows: sample.rows.iter().filter(|row| !row.is_comment).count(),
            is_final: sample.is_complete,
            is_barren: false,
            comments,
            header: fields.names,
            header_line: Some(fields.line),
            has_fields_line: true,
            start: fields.end,
            quotes_sparingly: false,
            guesses: Vec::new(),
        }
    }

    pub fn has_header(&self) -> bool {
        self.header_line.is_some()
    }
}

/// The text as one delimiter would have it.
struct Reading {
    dialect: Dialect,
    merit: layout::Merit,
    skips_a_title: bool,
    explains_every_line: bool,
}

impl Reading {
    fn of(layout: &Layout, head: Head, comments: &Comments, options: &ReadOptions) -> Self {
        let first_row = layout.data.first().map(|row| row.start);
        let dialect = Dialect {
            syntax: layout.sample.syntax,
            comments: comments.clone(),
            header: layout.names(),
            header_line: layout.header.map(|header| header.start.line),
            has_fields_line: false,
            start: layout
                .header
                .map(|header| header.end)
                .or(first_row)
                .unwrap_or(head.start),
            sample_rows: layout.data.len(),
            is_final: layout.sample.is_complete,
            is_barren: layout.sample.rows.iter().all(|row| row.is_comment),
            quotes_sparingly: options.schema.is_some()
                && !layout.sample.rows.iter().any(|row| row.quotes_needlessly()),
            guesses: layout.guesses(options, comments),
        };
        Self {
            dialect,
            merit: layout.merit(),
            skips_a_title: layout.skips_a_title(),
            explains_every_line: layout.explains_every_line(),
        }
    }
}

fn best(mut splits: Vec<Reading>, single: Reading) -> Dialect {
    // Lines of nothing but one delimiter are empty rows, and not the cells of a single column.
    let fills_first_line = |split: &Reading| {
        let is_filled = |name: &String| {
            name.bytes()
                .all(|byte| byte == split.dialect.syntax.delimiter)
        };
        single
            .dialect
            .header
            .iter()
            .any(|name| !name.is_empty() && is_filled(name))
    };
    if let Some(empty) = splits
        .iter()
        .position(|split| split.dialect.is_barren && fills_first_line(split))
    {
        return splits.swap_remove(empty).dialect;
    }
    splits.retain(|split| split.dialect.header.len() > 1);
    // Spaces in the cells of `t,v` must not turn that header into a title.
    if splits
        .iter()
        .any(|split| split.dialect.syntax.delimiter != b' ' && split.explains_every_line)
    {
        splits.retain(|split| !split.skips_a_title);
    }
    // A name without any delimiter over rows such as `12,5` or `2026-03-01 10:00` is one column.
    let is_bare = |name: &String| !name.bytes().any(|byte| DELIMITERS.contains(&byte));
    let has_bare_name = single.dialect.has_header() && single.dialect.header.iter().all(is_bare);
    match splits.into_iter().rev().max_by_key(|split| split.merit) {
        _ if single.merit.has_declared_names => single.dialect,
        Some(split) if split.dialect.has_header() || !has_bare_name => split.dialect,
        _ => single.dialect,
    }
}

/// The `;` of Excel's first line `sep=;`.
fn separator_named_in(line: &[u8]) -> Option<u8> {
    let [
        b's' | b'S',
        b'e' | b'E',
        b'p' | b'P',
        b'=',
        named,
        ref rest @ ..,
    ] = *line.strip_prefix(b"\"").unwrap_or(line)
    else {
        return None;
    };
    (named.is_ascii()
        && rest
            .iter()
            .all(|byte| b"\"\r\n".contains(byte) || *byte == named))
    .then_some(named)
}

fn quote(options: &ReadOptions) -> Result<Option<u8>> {
    match options
        .quote
        .as_deref()
        .map(|quote| (quote, quote.parse::<char>()))
    {
        None => Ok(Some(b'"')),
        Some(("none", _)) => Ok(None),
        Some((_, Ok(quote))) => one_byte("`quote`", quote).map(Some),
        Some((other, _)) => plan_err!("`quote` takes one character or none, not '{other}'"),
    }
}

fn one_byte(flag: &str, character: char) -> Result<u8> {
    match u8::try_from(character) {
        Ok(byte) if byte.is_ascii() && !b"\0\r\n".contains(&byte) => Ok(byte),
        _ => plan_err!(
            "{flag} takes one ASCII character, not '{}'",
            character.escape_debug()
        ),
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.syntax.delimiter {
            NO_DELIMITER => f.write_str("one column"),
            b' ' => f.write_str("separated by spaces"),
            b'\t' => f.write_str("separated by tabs"),
            other => write!(f, "separated by '{}'", char::from(other)),
        }?;
        let header = if self.has_header() {
            "with a header"
        } else {
            "no header"
        };
        write!(f, ", {header}, rows from line {}", self.start.line)
    }
}
