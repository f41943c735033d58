//! Finds the header and the first row in a sample.
//!
//! Exports often have a title or notes above the table. A [`Layout`] is the best reading of the sample under one
//! delimiter, and its [`Merit`] lets the delimiters be compared.

use super::comments::Comments;
use super::sample::{Row, Sample, is_typed};
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::guess::Guess;
use crate::source::schema::kind::{is_missing_marker, looks_typed};
use crate::source::schema::problem::excerpt;
use crate::spec::counted_with_verb;

const MOST_TITLE_ROWS: usize = 100;

/// How well a delimiter explains the sample. A greater one is better, by the first field that differs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Merit {
    pub has_declared_names: bool,
    pub has_typed_column_with_name: bool,
    pub most_rows_fit: bool,
    has_plain_names: bool,
    typed_percent: usize,
    fitting_rows: usize,
}

pub(crate) struct Layout<'a> {
    pub sample: &'a Sample<'a>,
    pub header: Option<&'a Row<'a>>,
    pub data: Vec<&'a Row<'a>>,
    pub width: usize,
    has_declared_names: bool,
}

impl<'a> Layout<'a> {
    /// `declared` are the names that the options give types for.
    pub fn of(sample: &'a Sample<'a>, options: &ReadOptions, declared: &[String]) -> Self {
        let rows: Vec<&Row> = sample.rows.iter().filter(|row| !row.is_comment).collect();
        let titles = if options.skip_lines.is_some() {
            0
        } else {
            rows.len().min(MOST_TITLE_ROWS)
        };
        let is_declared = |row: &&Row| {
            let has = |name: &String| row.cells.iter().any(|cell| cell.eq_ignore_ascii_case(name));
            options.header != Some(false)
                && !declared.is_empty()
                && declared.iter().take(100).all(has)
        };
        let has_declared_names = rows.first().is_some_and(is_declared);
        let top = if has_declared_names {
            0
        } else {
            top_of_table(&rows, titles, options)
        };
        let header = match has_declared_names {
            true => rows.first().copied(),
            false => header_at(sample, &rows[top..], options),
        };

        let data =
            rows[top + usize::from(header.is_some_and(|header| !header.is_comment))..].to_vec();
        let widest = data
            .iter()
            .map(|row| row.filled().max(1))
            .max()
            .unwrap_or(0);
        let width = match header {
            Some(header) => widest.max(header.filled()).min(header.cells.len()),
            None => data
                .first()
                .map_or(0, |first| first.cells.len().min(widest)),
        };
        Self {
            sample,
            header,
            data,
            width,
            has_declared_names,
        }
    }

    /// Without a header they are all empty.
    pub fn names(&self) -> Vec<String> {
        self.header.map_or_else(
            || vec![String::new(); self.width],
            |header| header.cells[..self.width].to_vec(),
        )
    }

    pub fn merit(&self) -> Merit {
        let fitting_rows = self.data.iter().filter(|row| row.fits(self.width)).count();
        let typed = (0..self.width)
            .filter(|column| is_typed(&self.data, *column))
            .count();
        Merit {
            has_declared_names: self.has_declared_names,
            has_typed_column_with_name: self.header.is_some() && typed > 0,
            most_rows_fit: 10 * fitting_rows >= 9 * self.data.len(),
            has_plain_names: !self
                .names()
                .iter()
                .any(|name| name.contains(['\t', ';', '|', ','])),
            typed_percent: 100 * typed / self.width.max(1),
            fitting_rows,
        }
    }

    /// The lines above the header, or above the first row.
    fn skipped(&self) -> impl Iterator<Item = &'a Row<'a>> {
        let first = self.header.or(self.data.first().copied());
        self.sample
            .rows
            .iter()
            .take_while(move |row| first.is_none_or(|first| row.start < first.start))
    }

    pub fn skips_a_title(&self) -> bool {
        self.skipped().any(|row| !row.is_comment)
    }

    pub fn explains_every_line(&self) -> bool {
        !self.skips_a_title() && self.data.iter().all(|row| row.fits(self.width))
    }

    pub fn guesses(&self, options: &ReadOptions, comments: &Comments) -> Vec<Guess> {
        self.about_skipped_lines(comments)
            .into_iter()
            .chain(self.about_header(options))
            .collect()
    }

    fn about_skipped_lines(&self, comments: &Comments) -> Option<Guess> {
        let guesses_comments = *comments == Comments::Guessed;
        let skipped: Vec<_> = self
            .skipped()
            .filter(|row| guesses_comments || !row.is_comment)
            .collect();
        let count = skipped.len()
            + if guesses_comments {
                self.sample.more_comments
            } else {
                0
            };
        let is_row = |row: &&&Row| row.filled() > 1 && row.fits(self.width);
        let is_table = |pair: &&[&Row]| {
            let is_header =
                pair[0].filled() > 1 && !pair[0].has_typed_cell() && !pair[0].is_comment;
            is_header && pair[1].fits(pair[0].filled()) && pair[1].has_typed_cell()
        };
        let doubtful = skipped
            .iter()
            .find(is_row)
            .or(skipped.windows(2).find(is_table).map(|pair| &pair[1]));

        let shown = doubtful.or(skipped.first())?;
        let lines = counted_with_verb(count, "line");
        let line = shown.start.line;
        let text = excerpt(shown.typed);
        let advice = "`skip_lines` gives the number of lines to skip";
        Some(match doubtful {
            Some(_) => {
                let finding = format!(
                    "{lines} skipped above the table, though line {line} could be a row: '{text}'"
                );
                Guess::warning("title", finding, advice)
            }
            None => Guess::note(
                "title",
                format!("{lines} skipped above the table, from line {line}: '{text}'"),
                advice,
            ),
        })
    }

    fn about_header(&self, options: &ReadOptions) -> Option<Guess> {
        if options.header.is_some() || self.has_declared_names {
            return None;
        }
        let Some(header) = self.header else {
            let line = self
                .data
                .first()
                .filter(|_| options.columns.is_empty())?
                .start
                .line;
            let finding =
                format!("line {line} is taken as a row, so the columns are column_1 and so on");
            return Some(Guess::note(
                "header",
                finding,
                "`columns` names them, and `header=true` takes that line",
            ));
        };
        let (line, text) = (header.start.line, excerpt(header.typed));
        let is_replaced_unproven =
            !options.columns.is_empty() && !has_word_over_typed(header, &self.data);
        if header.has_typed_cell() || is_replaced_unproven {
            let finding =
                format!("line {line} is taken as the header, though it could be a row: '{text}'");
            return Some(Guess::warning(
                "header",
                finding,
                "say which with `header=true` or `header=false`",
            ));
        }
        let finding = format!("the comment on line {line} is taken as the header");
        header.is_comment.then(|| {
            Guess::note(
                "header",
                finding,
                "say if it is with `header=true` or `header=false`",
            )
        })
    }
}

/// The first row that is no title, among the first `titles`.
fn top_of_table(rows: &[&Row], titles: usize, options: &ReadOptions) -> usize {
    let is_header = |top: &usize| {
        let (row, below) = (rows[*top], &rows[top + 1..]);
        let fitting = below
            .iter()
            .filter(|other| other.fits(row.filled()))
            .count();
        row.filled() > 1 && 10 * fitting >= 9 * below.len() && names_columns(row, below)
    };
    let is_under_data = |top: &usize| {
        *top > 0
            && rows[top - 1].cells.len() == rows[*top].cells.len()
            && rows[top - 1].filled() >= rows[*top].filled()
    };
    // Anything above a header is a title. Without a header, only a line of one cell is.
    let first_wide = (0..titles).find(|top| rows[*top].filled() > 1).unwrap_or(0);
    let header = (0..titles)
        .find(is_header)
        .filter(|top| !is_under_data(top) && options.header != Some(false));
    let Some(header) = header else {
        return first_wide;
    };

    // But a block further down never displaces a table above it.
    let has_values = (0..rows[header].filled()).any(|column| is_typed(&rows[header + 1..], column));
    let names_the_time = |row: &Row| {
        options
            .roles
            .times
            .iter()
            .any(|time| row.cells.iter().any(|cell| cell.eq_ignore_ascii_case(time)))
    };
    let holds_rows = |top: &usize| {
        let is_wanted = names_the_time(rows[*top]) && !names_the_time(rows[header]);
        is_table(
            &rows[*top..header],
            has_values && header + 1 < rows.len() && !is_wanted,
        )
    };
    (first_wide..header).find(holds_rows).unwrap_or(header)
}

/// Whether the rows at the start are a table, and not the `name, value` pairs that titles often hold.
fn is_table(rows: &[&Row], has_rival: bool) -> bool {
    let width = rows[0].filled();
    let block = &rows[..rows.iter().take_while(|row| row.fits(width)).count()];
    let data = &block[usize::from(!rows[0].has_typed_cell())..];
    let is_all_typed = |column: usize| data.iter().all(|row| is_typed(&[row], column));
    let could_be_pairs = width == 2 && has_rival;
    width > 1
        && data.len() >= 2
        && if could_be_pairs {
            is_all_typed(0)
        } else {
            (0..width).any(is_all_typed)
        }
}

/// The header of a table whose first lines, comments aside, are `rows`.
fn header_at<'a>(
    sample: &'a Sample,
    rows: &[&'a Row],
    options: &ReadOptions,
) -> Option<&'a Row<'a>> {
    let above = sample
        .rows
        .iter()
        .take_while(|row| rows.first().is_none_or(|top| row.start < top.start));
    let comment = above.last().filter(|row| row.is_comment);
    let (first, below) = match rows.split_first() {
        _ if options.header == Some(false) => return None,
        Some((first, below)) => (*first, below),
        None => return comment,
    };
    let is_names = names_columns(first, below);
    if is_names && (comment.is_none() || first.filled() == first.cells.len()) {
        return Some(first);
    }
    let comment =
        comment.filter(|comment| first.fits(comment.filled()) && names_columns(comment, rows));
    comment.or((is_names || options.header == Some(true)).then_some(first))
}

/// A header has no numbers or times, or else a word above a column of them.
fn names_columns(row: &Row, below: &[&Row]) -> bool {
    let has_clock_time = row
        .cells
        .iter()
        .any(|cell| looks_typed(cell) && cell.contains(':'));
    !row.has_typed_cell() || (!has_clock_time && has_word_over_typed(row, below))
}

fn has_word_over_typed(row: &Row, below: &[&Row]) -> bool {
    let is_word = |cell: &String| {
        !cell.is_empty() && !looks_typed(cell) && !is_missing_marker(cell.as_bytes())
    };
    row.cells
        .iter()
        .enumerate()
        .any(|(column, cell)| is_word(cell) && is_typed(below, column))
}
