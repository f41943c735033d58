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
use crate::source::schema::problem::{CellProblem, Objection, OddCell, excerpt};
use crate::source::schema::record::Form;

/// A column is plainly text once its other cells outnumber its numbers and times by so many.
const PLAINLY_TEXT: usize = 1000;

#[derive(Debug, Clone, Default)]
pub(crate) struct OddCells {
    numbers: usize,
    times: usize,
    others: usize,
    /// The first of the others, and where it is.
    first_other: Option<(Box<[u8]>, Objection)>,
    others_differ: bool,
    /// The first number that only `schema` makes one.
    first_ornate: Option<Objection>,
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

    /// Whether no further cell can change what it says.
    pub fn is_settled(&self) -> bool {
        self.is_text_by_nature
    }

    /// `about` adds the cell and its place to a problem.
    #[inline]
    pub fn see(&mut self, cell: &[u8], form: Form, about: impl FnOnce(CellProblem) -> Objection) {
        if !self.is_text_by_nature {
            self.count(cell, form, about);
        }
    }

    fn count(&mut self, cell: &[u8], form: Form, about: impl FnOnce(CellProblem) -> Objection) {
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
            _ if is_number(cell) => ornate = Some(about(CellProblem::NumberInString)),
            _ if amount(cell).is_some_and(|bare| is_number(&bare)) => {
                ornate = Some(about(CellProblem::Ornate))
            }
            _ if times::read(cell).is_some() => self.times += 1,
            _ => self.count_other(cell, about),
        }
        if let Some(message) = ornate {
            self.numbers += 1;
            self.first_ornate.get_or_insert(message);
        }
    }

    fn count_other(&mut self, cell: &[u8], about: impl FnOnce(CellProblem) -> Objection) {
        let (first, _) = self
            .first_other
            .get_or_insert_with(|| (cell.into(), about(CellProblem::NoNumberOrTime)));
        self.others_differ |= **first != *cell;
        self.others += 1;
        self.is_text_by_nature =
            self.others_differ && self.others > self.numbers + self.times + PLAINLY_TEXT;
    }

    /// The cell to blame and the way on, if the column is text by accident. `conflict` is about the
    /// cell that did not fit the others, for a column in which all are numbers or times.
    fn cause(&self, column: &str, conflict: Option<OddCell>) -> Option<OddCell> {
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
        let (blamed, way_on) = match (&self.first_other, &self.first_ornate) {
            (Some((_, other)), None) => (
                other.into(),
                format!(
                    ", so the column is text. If that cell stands for no value, list it in `null`; otherwise {declare}"
                ),
            ),
            (Some((_, other)), Some(_)) => (
                other.into(),
                format!(
                    ", so the column is text. List the cells that stand for no value in `null`, and {declare}"
                ),
            ),
            (None, Some(ornate)) => (ornate.into(), format!(", so the column is text; {declare}")),
            (None, None) => (
                conflict?,
                format!(
                    "; if it is meant as text, give `schema` '{} TEXT'",
                    declared_name(column)
                ),
            ),
        };
        Some(OddCell {
            cause: blamed.cause + &way_on,
            ..blamed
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
) -> Option<OddCell> {
    let about_column = |finding: &str| OddCell {
        input: table.to_owned(),
        cause: format!("column '{}' {finding}", excerpt(name.as_bytes())),
    };
    let objection = shown.objection.as_ref().map(OddCell::from);
    match odd_cells {
        Some(odd_cells) => odd_cells.cause(name, objection),
        None if shown.values() == 0 => {
            let declare = declaration(name, "DECIMAL(38, 9)");
            is_live.then(|| {
                about_column(&format!(
                    "has no value in the first rows, so it is text; {declare}"
                ))
            })
        }
        None if shown.numbers.stands() && shown.numbers.are_addresses() => None,
        None if shown.times.infinities > 0 && shown.times.stands() => Some(about_column(
            "holds 'infinity', so it is text. If that stands for no value, list it in `null`",
        )),
        None => {
            let unfit =
                about_column("holds numbers that fit no one type; to round them, give `floats`");
            let are_numbers = shown.numbers.stands();
            OddCells::after(are_numbers.into(), (!are_numbers).into())
                .cause(name, objection.or(Some(unfit)))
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
fn declaration(column: &str, wanted: &str) -> String {
    let name = declared_name(column);
    format!("give its type in `schema`, as '{name} {wanted}' or '{name} TEXT'")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::schema::problem::{At, BadCell};

    fn cause_of(cells: &[&str]) -> Option<String> {
        let mut odd = OddCells::default();
        for cell in cells {
            odd.see(cell.as_bytes(), Form::Plain, |problem| Objection {
                input: "a.csv".into(),
                at: At::Nowhere,
                cell: BadCell::new("x", cell.as_bytes(), problem, None),
            });
        }
        odd.cause("x", None).map(|odd| odd.cause)
    }

    #[test]
    fn a_few_odd_cells_are_blamed() {
        assert!(
            cause_of(&["void", "9.50", "10.00"])
                .unwrap()
                .starts_with("column 'x': 'void' is no")
        );
        assert!(
            cause_of(&["tbd", "tbd", "tbd", "2026-01-05", "2026-02-01"])
                .unwrap()
                .contains("'x TIMESTAMP'")
        );
        assert!(
            cause_of(&["$90.00", "(8,009.75)"])
                .unwrap()
                .starts_with("column 'x': '$90.00' is no plain number")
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
