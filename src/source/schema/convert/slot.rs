//! One column on its way into a batch.
//!
//! A slot knows where its cells are in the rows, how they are read, and what to warn of. It takes one row at a time, or
//! its whole column of a block.

use std::iter::repeat_n;

use super::builder::{Builder, Values};
use super::fit::would_be_misread;
use super::spellings::Spellings;
use super::value::{Value, in_order, in_spite_of, iso_time, value_of};
use crate::source::schema::derived::Derived;
use crate::source::schema::guess::Guess;
use crate::source::schema::kind::{Kind, is_key_null_mark};
use crate::source::schema::parse::clock_order::ClockOrder;
use crate::source::schema::parse::numbers;
use crate::source::schema::parse::zone::Zone;
use crate::source::schema::problem::{Advice, BadCell, CellProblem, OddCell, RowProblem, excerpt};
use crate::source::schema::read_schema::{Manner, Origin, ReadColumn, ReadSchema, SoFar};
use crate::source::schema::record::{Block, CellAt, Form, Record};
use crate::source::schema::report::Report;
use crate::source::schema::type_options::TypeOptions;
use crate::spec::Edition;

pub(super) enum Cells {
    /// With its place among the table's names.
    Named(usize, CellAt),
    Derived(Box<Derived>),
}

impl Cells {
    #[inline]
    fn of<'a>(&'a self, record: &Record<'a>) -> (&'a [u8], Form) {
        match self {
            Self::Named(_, at) => at.of(record),
            Self::Derived(derived) => derived.cell(),
        }
    }

    /// For a column that the rows do not have: the cell that a folder gives them, or an empty one.
    fn in_every_row(&self) -> &[u8] {
        match self {
            Self::Named(_, CellAt::Folder(text)) => text.as_bytes(),
            _ => &[],
        }
    }
}

pub(super) struct Slot {
    pub column: ReadColumn,
    pub cells: Cells,
    reading: Reading,
    doubts: Doubts,
    pub clock: Option<ClockOrder>,
    pub builder: Builder,
}

impl Slot {
    pub fn new(column: &ReadColumn, types: &TypeOptions, report: &Report) -> Self {
        if let Some(OddCell { input, cause }) = &column.odd_cell {
            let topic = format!("odd cell in {}", column.name);
            let advice = "as a key it is compared as it was typed, so 7.00 does not meet 7";
            report.tell(
                input,
                Guess::warning_with_options(topic, cause.clone(), advice),
            );
        }
        let has_default_marks = types.null_marks.is_none() && types.edition > Edition::First;
        let goes_by_order = types.zone.as_ref().is_some_and(Zone::goes_by_order);
        Self {
            column: column.clone(),
            cells: match &column.origin {
                Origin::Named(place) => Cells::Named(*place, CellAt::Absent),
                Origin::Derived(how) => Cells::Derived(Box::new(Derived::new(how.clone()))),
            },
            reading: Reading {
                kind: column.kind,
                manner: column.manner,
                so_far: column.so_far,
                holds_amounts: column.kind.mark().is_some()
                    && types.declared_kind(&column.name).is_some(),
            },
            doubts: Doubts {
                spellings: (column.manner == Manner::Watched).then(Spellings::default),
                watches_for_null_marks: column.manner == Manner::TextKey && has_default_marks,
            },
            clock: goes_by_order.then(ClockOrder::default),
            builder: Builder::new(column.kind),
        }
    }

    /// Adds the row's cell.
    #[inline]
    pub fn read(
        &mut self,
        record: &Record,
        table: &ReadSchema,
        report: &Report,
    ) -> Result<(), Box<RowProblem>> {
        if let Cells::Derived(derived) = &mut self.cells {
            derived.fill(record);
        }
        let (cell, form) = self.cells.of(record);
        let (name, kind, types) = (&self.column.name, self.column.kind, &*table.types);
        let mut value = (self.reading.value_of(cell, form, types))
            .map_err(|(problem, advice)| bad_cell(name, cell, problem, advice))?;
        if let Some(clock) = &mut self.clock {
            value = in_order(value, cell, kind, types, clock)
                .map_err(|problem| bad_cell(name, cell, problem, None))?;
        }
        self.doubts.see(cell, || value, name, table, report);
        self.builder.push(value, cell);
        Ok(())
    }

    /// Whether a cell's value follows from that cell alone, so that it can read a block.
    pub fn reads_blocks(&self) -> bool {
        self.clock.is_none() && matches!(self.cells, Cells::Named(..))
    }

    /// Adds its cells in the first rows of a block, up to the first bad one. Returns how many it has added.
    pub fn read_block(&mut self, block: Block, rows: usize, types: &TypeOptions) -> usize {
        match &self.cells {
            Cells::Named(_, CellAt::Place(place)) => {
                self.reading
                    .add_all(block.column(*place).take(rows), types, &mut self.builder)
            }
            same => self.reading.add_all(
                repeat_n(same.in_every_row(), rows),
                types,
                &mut self.builder,
            ),
        }
    }

    /// Warns of what the first rows of a block give cause to, once it is known that they stay.
    pub fn check_block(&mut self, block: Block, rows: usize, table: &ReadSchema, report: &Report) {
        if !self.doubts.watches_for_null_marks && self.doubts.spellings.is_none() {
            return;
        }
        let check = |cell| {
            let value = || {
                self.reading
                    .value_of(cell, Form::Plain, &table.types)
                    .unwrap_or(Value::Null)
            };
            self.doubts
                .see(cell, value, &self.column.name, table, report);
        };
        match &self.cells {
            Cells::Named(_, CellAt::Place(place)) => {
                block.column(*place).take(rows).for_each(check)
            }
            same => repeat_n(same.in_every_row(), rows.min(1)).for_each(check),
        }
    }
}

/// How a column's cells become values, each by itself.
struct Reading {
    kind: Kind,
    manner: Manner,
    so_far: Option<SoFar>,
    /// It is declared to hold numbers, which may then be written as amounts of money.
    holds_amounts: bool,
}

impl Reading {
    /// Adds plain cells up to the first bad one, and returns how many it has added.
    #[inline(always)]
    fn add_all<'a>(
        &self,
        mut cells: impl Iterator<Item = &'a [u8]>,
        types: &TypeOptions,
        builder: &mut Builder,
    ) -> usize {
        let is_as_usual =
            types.null_marks.is_none() && self.so_far.is_none_or(|so_far| so_far.kind == self.kind);
        let mut added = 0;
        loop {
            let cells = &mut cells.by_ref().inspect(|_| added += 1);
            // The commonest cells of the commonest kinds get a loop of their own, in which nothing else is asked.
            let unusual = match (self.kind, &mut builder.values) {
                _ if !is_as_usual => cells.next(),
                (Kind::Text | Kind::DeclaredText, Values::Text(texts)) => {
                    cells.find(|cell| (!cell.is_empty()).then(|| texts.push(cell)).is_none())
                }
                (Kind::Integer { .. }, Values::Count(counts)) => {
                    add_counts(cells, numbers::whole, counts)
                }
                (kind @ Kind::Time { .. }, Values::Count(counts)) => add_counts(
                    cells,
                    #[inline(always)]
                    |cell| iso_time(cell, kind, types)?.ok(),
                    counts,
                ),
                _ => cells.next(),
            };
            let Some(cell) = unusual else {
                return added;
            };
            match self.value_of(cell, Form::Plain, types) {
                Ok(value) => builder.push(value, cell),
                Err(_) => return added - 1,
            }
        }
    }

    #[inline]
    fn value_of(
        &self,
        cell: &[u8],
        form: Form,
        types: &TypeOptions,
    ) -> Result<Value, (CellProblem, Option<Advice>)> {
        let kind = self.kind;
        if types.is_null(cell) {
            return Ok(Value::Null);
        }
        let amount = self.holds_amounts.then(|| numbers::amount(cell)).flatten();
        let read = value_of(amount.as_deref().unwrap_or(cell), form, kind, types);
        if let Some(so_far) = self.so_far
            && (read.is_ok() || kind == Kind::Null)
            && would_be_misread(cell, form, kind, so_far, types)
        {
            return Err((CellProblem::OtherType, None));
        }
        read.or_else(|problem| {
            in_spite_of(cell, kind, self.manner, types).map_err(|advice| (problem, advice))
        })
    }
}

/// Returns the first cell that `count_of` does not read.
#[inline(always)]
fn add_counts<'a>(
    cells: &mut impl Iterator<Item = &'a [u8]>,
    count_of: impl Fn(&[u8]) -> Option<i64>,
    counts: &mut Vec<i64>,
) -> Option<&'a [u8]> {
    for cell in cells {
        match count_of(cell) {
            Some(count) => counts.push(count),
            None => return Some(cell),
        }
    }
    None
}

/// What a key's cells may give cause to warn of.
struct Doubts {
    spellings: Option<Spellings>,
    /// True until the first such mark is told.
    watches_for_null_marks: bool,
}

impl Doubts {
    #[inline(always)]
    fn see(
        &mut self,
        cell: &[u8],
        value: impl FnOnce() -> Value,
        column: &str,
        table: &ReadSchema,
        report: &Report,
    ) {
        if self.watches_for_null_marks && is_key_null_mark(cell) {
            self.watches_for_null_marks = false;
            report.tell(&table.table, null_mark_in_key(cell, column));
        }
        if let Some(spellings) = &mut self.spellings
            && let Some(guess) = spellings.see(value(), cell, column)
        {
            report.tell(&table.table, guess);
        }
    }
}

#[cold]
pub(super) fn bad_cell(
    column: &str,
    cell: &[u8],
    problem: CellProblem,
    advice: Option<Advice>,
) -> Box<RowProblem> {
    Box::new(RowProblem::Cell(BadCell::new(
        column, cell, problem, advice,
    )))
}

fn null_mark_in_key(cell: &[u8], column: &str) -> Guess {
    let [cell, shown] = [cell, column.as_bytes()].map(excerpt);
    let finding = format!("'{cell}' in the key '{shown}' is NULL");
    let advice = "list the marks of NULL in `null`, which may be empty";
    Guess::warning(format!("marks in {column}"), finding, advice)
}
