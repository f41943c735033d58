//! What one column's cells show about its type.
//!
//! Each cell is tried as a boolean, a number and a time, for as long as that reading still stands. A column that fits
//! none is text. The cell that refuted it as a time is kept, for the message if a join needs one.

use super::as_numbers::{Marked, NumberInference};
use super::as_times::TimeInference;
use crate::source::schema::kind::{Kind, Setting, Verdict, boolean, is_missing_marker};
use crate::source::schema::parse::numbers;
use crate::source::schema::problem::{CellProblem, Objection};
use crate::source::schema::record::Form;
use crate::source::schema::type_options::TypeOptions;
use crate::spec::Edition;

#[derive(Debug, Clone)]
pub(crate) struct ColumnInference {
    cells: usize,
    /// The cells that do not say `NA` or the like.
    values: usize,
    nested: usize,
    is_boolean: bool,
    /// It is declared to hold numbers, which may then be written as amounts of money.
    holds_amounts: bool,
    pub numbers: NumberInference,
    pub times: TimeInference,
    /// Why the column is no time: the last cell to refute a way of reading, or the first to leave a doubt.
    pub objection: Option<Objection>,
}

impl ColumnInference {
    pub fn new(column: &str, types: &TypeOptions) -> Self {
        Self {
            cells: 0,
            values: 0,
            nested: 0,
            is_boolean: true,
            holds_amounts: types
                .declared_kind(column)
                .is_some_and(|kind| kind.mark().is_some()),
            numbers: NumberInference::new(types),
            times: TimeInference::new(types),
            objection: None,
        }
    }

    /// Takes a cell that is not NULL. What it returns about the cell becomes the objection.
    #[inline]
    pub fn see(&mut self, cell: &[u8], form: Form, types: &TypeOptions) -> Option<CellProblem> {
        self.cells += 1;
        self.nested += usize::from(form == Form::JsonNested);
        let (may_be_number, may_be_time) = (self.numbers.stands(), self.times.stands());
        if !(may_be_number || may_be_time || self.is_boolean)
            || cell.is_empty()
            || is_missing_marker(cell)
        {
            return None;
        }
        self.values += 1;
        self.is_boolean = self.is_boolean && form == Form::Plain && boolean(cell).is_some();
        let time_problem = if may_be_time {
            self.times.see(cell, types)
        } else {
            None
        };
        // The first edition reads no other minus than ASCII's.
        let form = if types.edition == Edition::First && !cell.is_ascii() {
            Form::JsonString
        } else {
            form
        };
        let number_problem = match self.holds_amounts.then(|| numbers::amount(cell)).flatten() {
            _ if !may_be_number => None,
            Some(amount) => self.numbers.see(&amount, Form::Plain),
            None => self.numbers.see(cell, form),
        };
        // The way that lasted longest is the one that was meant.
        if self.numbers.stands() || !may_be_time {
            number_problem
        } else {
            time_problem
        }
    }

    /// Sees plain cells for as long as they are whole numbers in a column of numbers, or ISO times in one of times. Those
    /// are most cells, and leave no doubt. Returns the first other one, which it has not seen.
    #[inline]
    pub fn see_usual<'a>(
        &mut self,
        cells: &mut impl Iterator<Item = (usize, &'a [u8])>,
        types: &TypeOptions,
    ) -> Option<(usize, &'a [u8])> {
        let mut count = 0;
        let mut counted = |is_usual: bool| {
            count += usize::from(is_usual);
            !is_usual
        };
        let unusual = match (self.numbers.stands(), self.times.stands(), self.is_boolean) {
            (true, false, false) => cells.find(
                #[inline(always)]
                |(_, cell)| counted(self.numbers.see_whole(cell)),
            ),
            (false, true, false) => cells.find(
                #[inline(always)]
                |(_, cell)| counted(matches!(self.times.see_iso(cell, types), Some(Ok(())))),
            ),
            _ => cells.next(),
        };
        (self.cells, self.values) = (self.cells + count, self.values + count);
        unusual
    }

    /// For a column that is text: so many more cells.
    pub fn count_texts(&mut self, count: usize) {
        debug_assert!(!self.stands());
        self.cells += count;
    }

    /// Whether the cells may still be anything but text.
    #[inline]
    pub fn stands(&self) -> bool {
        self.numbers.stands() || self.times.stands() || self.is_boolean
    }

    pub fn marked_numbers(&self) -> Option<Marked<'_>> {
        self.numbers.marked().filter(|_| !self.times.fits_pattern())
    }

    /// Whether the cells are whole numbers, each of which is the same as its text.
    pub fn is_plain(&self) -> bool {
        self.numbers.is_plain() && self.cells == self.values
    }

    pub fn cells(&self) -> usize {
        self.cells
    }

    pub fn values(&self) -> usize {
        self.values
    }

    /// `mark` is the decimal sign to take if both fit.
    pub fn verdict(&self, mark: Option<u8>, setting: Setting) -> Verdict {
        let unordered = |kind| {
            Some(Verdict {
                kind,
                ascends: false,
            })
        };
        let verdict = match self {
            Self { cells: 0, .. } if !setting.live => unordered(Kind::Null),
            _ if self.cells > 0 && self.nested == self.cells => unordered(Kind::Json),
            Self { values: 0, .. } => None,
            Self {
                is_boolean: true, ..
            } => unordered(Kind::Boolean),
            _ if self.numbers.stands() && !self.times.fits_pattern() => {
                self.numbers.verdict(mark, setting)
            }
            _ => self.times.verdict(setting),
        };
        let Verdict { kind, ascends } = verdict.unwrap_or(Verdict {
            kind: Kind::Text,
            ascends: false,
        });
        // A column with NULLs is not said to ascend.
        Verdict {
            kind,
            ascends: ascends && self.values == setting.rows,
        }
    }
}
