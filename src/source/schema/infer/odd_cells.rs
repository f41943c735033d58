//! The one place that knows why a column is text.
//!
//! Names and ids are text by nature. A column of amounts is text by accident if one cell says `pending`, and must
//! then not be ordered as text. Once a cell has refuted every other type, [`OddCells`] goes on counting which
//! cells would have been numbers or times.

use std::net::Ipv4Addr;

use super::column::ColumnInference;
use crate::source::schema::kind::is_number;
use crate::source::schema::parse::numbers::{amount, whole};
use crate::source::schema::parse::times;
use crate::source::schema::record::{Form, excerpt};

/// A column is plainly text once its other cells outnumber its numbers and times by so many.
const PLAINLY_TEXT: usize = 1000;

#[derive(Debug, Clone, Default)]
pub(crate) struct OddCells {
    numbers: usize,
    times: usize,
    others: usize,
    /// The first of the others, and the start of a message about it.
    first_other: Option<(Box<[u8]>, String)>,
    others_differ: bool,
    /// The start of a message about the first number that only `schema` makes one.
    first_ornate: Option<String>,
    /// Ids, or plain words: nothing more needs counting.
    is_text_by_nature: bool,
}

impl OddCells {
    /// After so many cells that were all numbers, or all times.
    pub fn after(numbers: usize, times: usize) -> Self {
        Self {
            numbers,
            times,
            ..Self::default()
        }
    }

    /// `about` makes a message about the cell, which ends with the given words.
    #[inline]
    pub fn see(&mut self, cell: &[u8], form: Form, about: impl FnOnce(&'static str) -> String) {
        if !self.is_text_by_nature {
            self.count(cell, form, about);
        }
    }

    fn count(&mut self, cell: &[u8], form: Form, about: impl FnOnce(&'static str) -> String) {
        let has_digit = cell.iter().any(u8::is_ascii_digit);
        let digits = cell.strip_prefix(b"+").unwrap_or(cell);
        let is_id = digits.iter().all(u8::is_ascii_digit)
            && (form == Form::JsonString || whole(cell).is_none());
        let is_address = || str::from_utf8(cell).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok());
        let mut ornate = None;
        match () {
            _ if !has_digit || form == Form::JsonNested => self.count_other(cell, about),
            // Among numbers, a string of digits is one more number.
            _ if is_id && (self.numbers == 0 || whole(cell).is_none()) || is_address() => {
                self.is_text_by_nature = true
            }
            _ if is_number(cell) && form == Form::Plain => self.numbers += 1,
            _ if is_number(cell) => ornate = Some(about("is a number in a JSON string")),
            _ if amount(cell).is_some_and(|bare| is_number(&bare)) => {
                ornate = Some(about("is no plain number"))
            }
            _ if times::read(cell).is_some() => self.times += 1,
            _ => self.count_other(cell, about),
        }
        if let Some(message) = ornate {
            self.numbers += 1;
            self.first_ornate.get_or_insert(message);
        }
    }

    fn count_other(&mut self, cell: &[u8], about: impl FnOnce(&'static str) -> String) {
        let (first, _) = self
            .first_other
            .get_or_insert_with(|| (cell.into(), about("is no number or time")));
        self.others_differ |= **first != *cell;
        self.others += 1;
        self.is_text_by_nature =
            self.others_differ && self.others > self.numbers + self.times + PLAINLY_TEXT;
    }

    /// The cell to blame and the way on, if the column is text by accident. `conflict` is a message about the
    /// cell that did not fit the others, for a column in which all are numbers or times.
    fn cause(&self, column: &str, conflict: Option<&str>) -> Option<String> {
        let typed = self.numbers + self.times;
        // One word, such as `pending`, may stand in any number of cells.
        let are_few = self.others <= typed || (!self.others_differ && typed > 1);
        if self.is_text_by_nature || typed == 0 || !are_few {
            return None;
        }
        let wanted = if self.numbers >= self.times {
            "DECIMAL(38, 9)"
        } else {
            "TIMESTAMP"
        };
        let declare = declaration(column, wanted);
        Some(match (&self.first_other, &self.first_ornate) {
            (Some((_, other)), None) => format!(
                "{other}, so the column is text. If that cell stands for no value, list it in `null`; otherwise {declare}"
            ),
            (Some((_, other)), Some(_)) => format!(
                "{other}, so the column is text. List the cells that stand for no value in `null`, and {declare}"
            ),
            (None, Some(ornate)) => format!("{ornate}, so the column is text; {declare}"),
            (None, None) => format!(
                "{}; if it is meant as text, give `schema` '{} TEXT'",
                conflict?,
                declared_name(column)
            ),
        })
    }
}

/// Why a column of text is so, if it is by accident.
pub(crate) fn why_text(
    table: &str,
    name: &str,
    shown: &ColumnInference,
    odd_cells: Option<&OddCells>,
    is_live: bool,
) -> Option<String> {
    let column = format!("{table}, column '{}'", excerpt(name.as_bytes()));
    match odd_cells {
        Some(odd_cells) => odd_cells.cause(name, shown.objection.as_deref()),
        None if shown.values() == 0 => is_live.then(|| {
            format!(
                "{column} has no value in the first rows, so it is text; {}",
                declaration(name, "DECIMAL(38, 9)")
            )
        }),
        None if shown.numbers.stands() && shown.numbers.are_addresses() => None,
        None if shown.times.infinities > 0 && shown.times.stands() => Some(format!(
            "{column} holds 'infinity', so it is text. If that stands for no value, list it in `null`"
        )),
        None => {
            let unfit = format!(
                "{column} holds numbers that fit no one type; to round them, give `floats`"
            );
            let conflict = shown.objection.as_deref().unwrap_or(&unfit);
            let counts = if shown.numbers.stands() {
                OddCells::after(1, 0)
            } else {
                OddCells::after(0, 1)
            };
            counts.cause(name, Some(conflict))
        }
    }
}

/// As `schema` takes it.
fn declared_name(column: &str) -> String {
    let name = excerpt(column.as_bytes());
    match column.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
        true => name,
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// Advice to give a column's type outright.
pub(crate) fn declaration(column: &str, wanted: &str) -> String {
    let name = declared_name(column);
    format!("give its type in `schema`, as '{name} {wanted}' or '{name} TEXT'")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause_of(cells: &[&str]) -> Option<String> {
        let mut odd = OddCells::default();
        for cell in cells {
            odd.see(cell.as_bytes(), Form::Plain, |problem| {
                format!("'{cell}' {problem}")
            });
        }
        odd.cause("x", None)
    }

    #[test]
    fn a_few_odd_cells_are_blamed() {
        assert!(
            cause_of(&["void", "9.50", "10.00"])
                .unwrap()
                .starts_with("'void' is no")
        );
        assert!(
            cause_of(&["tbd", "tbd", "tbd", "2026-01-05", "2026-02-01"])
                .unwrap()
                .contains("'x TIMESTAMP'")
        );
        assert!(
            cause_of(&["$90.00", "(8,009.75)"])
                .unwrap()
                .starts_with("'$90.00' is no plain number")
        );
    }

    #[test]
    fn ids_and_words_are_text_by_nature() {
        for cells in [
            &["10115", "01067", "unknown"][..],
            &["12345678901234567890123", "7"],
            &["+4930123", "110"],
            &["10.0.0.1", "192.168.100.200"],
            &["red", "green", "blue", "7"],
        ] {
            assert_eq!(cause_of(cells), None, "{cells:?}");
        }
    }
}
