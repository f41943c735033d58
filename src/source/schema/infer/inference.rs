//! The pass over a table's rows from which its types are inferred.
//!
//! [`Inference::read`] is the one loop for every input. Whole files are seen to their last row. An input that grows or
//! is live is seen only as far as a [`Depth`] says, and its types then leave room for the rows to come.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::Result;

use super::column::ColumnInference;
use super::odd_cells::OddCells;
use super::tolerant::TolerantInference;
use super::widening::under_options;
use crate::source::error::ReadError;
use crate::source::options::roles::Roles;
use crate::source::schema::convert::fit::fits;
use crate::source::schema::convert::value::in_spite_of;
use crate::source::schema::derived::{Derivation, Derived};
use crate::source::schema::kind::Kind;
use crate::source::schema::kind::{is_key_null_mark, is_missing_marker};
use crate::source::schema::problem::{At, BadCell, Objection};
use crate::source::schema::read_schema::Names;
use crate::source::schema::read_schema::{Manner, SoFar};
use crate::source::schema::record::LOOKED_AHEAD;
use crate::source::schema::record::{Block, Form, Header, Next, Record, Rows};
use crate::source::schema::saved_types::{ColumnType, ColumnTypes};
use crate::source::schema::type_options::TypeOptions;

/// One column, and what its cells have shown.
#[derive(Debug, Clone)]
pub(crate) struct SeenColumn {
    pub name: String,
    pub shown: ColumnInference,
    /// If bad times are tolerated, or their rows set aside.
    pub tolerant: Option<Box<TolerantInference>>,
    /// From the cell on that has made the column text.
    pub odd_cells: Option<OddCells>,
    /// Some cell would be NULL in a key.
    pub has_key_null_mark: bool,
    /// What the cells before these had shown. Only those that do not fit it are then seen.
    pub earlier: Option<ColumnType>,
    /// It is a join's time, so a cell that is no time makes a bad row, and has no say in the type.
    pub is_time: bool,
}

impl SeenColumn {
    fn new(name: &str, types: &TypeOptions) -> Self {
        let tolerant = (types.tolerates_bad_times || types.sets_bad_rows_aside)
            .then(|| Box::new(TolerantInference::new(name, types)));
        Self {
            name: name.to_owned(),
            shown: ColumnInference::new(name, types),
            tolerant,
            odd_cells: None,
            has_key_null_mark: false,
            earlier: None,
            is_time: false,
        }
    }

    fn go_on_from(
        &mut self,
        earlier: &ColumnType,
        is_time: bool,
        types: &TypeOptions,
        saved: &ColumnTypes,
    ) {
        let kind = under_options(
            earlier,
            is_time,
            types,
            types.time_format != saved.time_format,
        );
        self.earlier = Some(ColumnType {
            kind,
            ..earlier.clone()
        });
        self.is_time = is_time
            || (types.tolerates_bad_times
                && types.roles.times.is_empty()
                && matches!(kind, Kind::Time { .. }));
    }

    fn shows_nothing_new(&self, cell: &[u8], form: Form, types: &TypeOptions) -> bool {
        self.earlier
            .as_ref()
            .is_some_and(|&ColumnType { kind, is_plain, .. }| {
                fits(cell, form, SoFar { kind, is_plain }, types)
                    || (self.is_time
                        && kind.is_parsed()
                        && in_spite_of(cell, kind, Manner::TolerantTime, types).is_ok())
            })
    }

    /// Takes plain cells that are not empty, each with its line.
    #[inline]
    fn see_all<'a>(
        &mut self,
        mut cells: impl Iterator<Item = (usize, &'a [u8])>,
        types: &TypeOptions,
        input: &str,
    ) {
        let sees_every_cell =
            types.null_marks.is_none() && self.earlier.is_none() && self.tolerant.is_none();
        loop {
            let unusual = match &self.odd_cells {
                None if sees_every_cell => self.shown.see_usual(&mut cells, types),
                Some(odd_cells) if sees_every_cell && odd_cells.is_settled() => {
                    return self.shown.count_texts(
                        cells
                            .inspect(|(_, cell)| self.has_key_null_mark |= is_key_null_mark(cell))
                            .count(),
                    );
                }
                _ => cells.next(),
            };
            let Some((line, cell)) = unusual else {
                return;
            };
            self.see(cell, Form::Plain, types, (input, At::Line(line)));
        }
    }

    #[inline]
    fn see(&mut self, cell: &[u8], form: Form, types: &TypeOptions, (input, at): (&str, At)) {
        if types.is_null(cell) || self.shows_nothing_new(cell, form, types) {
            return;
        }
        self.has_key_null_mark |= is_key_null_mark(cell);
        let objection = |problem| Objection {
            input: input.to_owned(),
            at,
            cell: BadCell::new(&self.name, cell, problem, None),
        };
        let earlier = self
            .earlier
            .as_ref()
            .map(|earlier| earlier.kind)
            .filter(|kind| kind.is_parsed());
        let (were_numbers, were_times) = match earlier {
            Some(kind) => (kind.mark().is_some(), matches!(kind, Kind::Time { .. })),
            None => (self.shown.numbers.stands(), self.shown.times.stands()),
        };
        if let Some(problem) = self.shown.see(cell, form, types) {
            self.shown.objection = Some(objection(problem));
        }
        if !self.shown.stands() && !cell.is_empty() && !is_missing_marker(cell) {
            // Nobody has counted the earlier cells, which are taken to outnumber these.
            let before = self.shown.values() - 1 + earlier.map_or(0, |_| LOOKED_AHEAD);
            let odd_cells =
                self.odd_cells
                    .get_or_insert_with(|| match (were_numbers, were_times) {
                        (true, _) => OddCells::after(before, 0),
                        (_, true) => OddCells::after(0, before),
                        _ => OddCells::default(),
                    });
            odd_cells.see(cell, form, objection);
        }
        if let Some(tolerant) = &mut self.tolerant {
            tolerant.see(cell, form, types, objection);
        }
    }
}

/// How far an input is read for its types.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// To its end. A bad row is an error, unless such rows are set aside.
    AllRows,
    /// To its end or its first bad row. The rows are only a sample, whose last may be cut off.
    Sample,
    /// The rows that have come, without waiting for more.
    Arrived,
    /// The same, but it waits until there is a row, with a good time if bad ones are tolerated.
    FirstRow,
}

#[derive(Debug, Clone)]
pub(crate) struct Inference {
    /// How messages name the table.
    pub(super) table: String,
    pub(super) types: Arc<TypeOptions>,
    pub(super) names: Names,
    /// One for each name.
    pub(super) columns: Vec<SeenColumn>,
    pub(super) derived: Vec<(Derived, SeenColumn)>,
    /// The header of the first input.
    pub(super) first: Option<Header>,
    /// The delimiter of the first input that has one.
    pub(super) delimiter: Option<u8>,
    /// For each column of the input being read, its column in the table.
    places: Vec<usize>,
    pub rows: usize,
}

impl Inference {
    pub fn new(table: &str, types: Arc<TypeOptions>) -> Self {
        let Roles {
            keys, times, ends, ..
        } = &types.roles;
        let named = types
            .declared_names()
            .into_iter()
            .chain([keys, times, ends].into_iter().flatten().cloned());
        let dotted: BTreeSet<_> = named.filter(|name| name.contains('.')).collect();
        let members = dotted
            .into_iter()
            .map(|name| (name.clone(), Derivation::Member(name)));
        let joined = types
            .roles
            .distinct_dates_and_times()
            .map(|both| (both.name(), Derivation::DateAndTime(both.clone())));
        let derived = members
            .chain(joined)
            .map(|(name, how)| (Derived::new(how), SeenColumn::new(&name, &types)));
        Self {
            derived: derived.collect(),
            table: table.to_owned(),
            first: None,
            types,
            names: Names::default(),
            columns: Vec::new(),
            places: Vec::new(),
            rows: 0,
            delimiter: None,
        }
    }

    /// It goes on from the types of earlier rows. Without any further row, it decides just those.
    pub fn after(table: &str, types: Arc<TypeOptions>, saved: &ColumnTypes) -> Self {
        let mut inference = Self::new(table, Arc::clone(&types));
        let is_time = |name: &String| {
            let mut times = types.roles.times.iter().chain(&types.roles.ends);
            times.any(|time| time.to_lowercase() == name.to_lowercase())
        };
        for earlier in &saved.columns {
            let mut seen = SeenColumn::new(&earlier.name, &types);
            seen.go_on_from(earlier, is_time(&earlier.name), &types, saved);
            inference.names.add(&earlier.name);
            inference.columns.push(seen);
        }
        for (derived, seen) in &mut inference.derived {
            if let Some(earlier) = saved
                .derived
                .iter()
                .find(|earlier| earlier.name == seen.name)
            {
                let is_time =
                    matches!(derived.derivation, Derivation::DateAndTime(_)) || is_time(&seen.name);
                seen.go_on_from(earlier, is_time, &types, saved);
                derived.is_found = true;
            }
        }
        // A column may be declared before any row has had it.
        for name in types.declared_names() {
            if !saved.derived.iter().any(|derived| derived.name == name) {
                inference.column(&name, &[]);
            }
        }
        inference.first = Some(Header {
            input: table.to_owned(),
            ..Header::default()
        });
        inference
    }

    /// Whether these types would make text of a time.
    pub fn loses_a_time(&self, wider: &ColumnTypes) -> bool {
        let is_text = |name: &String| {
            wider
                .all()
                .any(|own| own.name == *name && own.kind == Kind::Text)
        };
        let was_text = |seen: &SeenColumn| {
            seen.earlier
                .as_ref()
                .is_some_and(|own| own.kind == Kind::Text)
        };
        self.all_columns()
            .any(|seen| seen.is_time && !was_text(seen) && is_text(&seen.name))
    }

    /// Sees the rows of one input. A table may have many.
    ///
    /// # Errors
    ///
    /// If the input shares no column with those before it, or a row that must be seen cannot be read. Any other bad row
    /// ends the reading in silence, since it is met again when the rows are converted.
    pub fn read(&mut self, header: &Header, rows: &mut impl Rows, depth: Depth) -> Result<()> {
        let known = self.names.list.len();
        self.start_input(header);
        loop {
            if !self.derived.iter().any(|(derived, _)| derived.is_found)
                && let Some(block) = rows.peek_block(usize::MAX)
            {
                let count = self.see_block(block, header);
                rows.pass(count);
                continue;
            }
            let must_go_on =
                depth == Depth::AllRows || (depth == Depth::FirstRow && self.rows == 0);
            match rows.next() {
                Ok(Next::Row(record)) => self.see(&record, header),
                Ok(Next::Skipped) => {}
                Ok(Next::Bad(_)) if self.types.sets_bad_rows_aside => {}
                Ok(Next::Bad(problem)) if must_go_on => rows.reject(problem)?,
                Err(error) if must_go_on => return Err(error),
                Ok(Next::Pending) if self.wants_more(depth) => rows.wait()?,
                Ok(Next::Bad(_) | Next::Pending | Next::End) | Err(_) => break,
            }
        }
        if let Some(first) = &self.first
            && known > 0
            && self
                .places
                .iter()
                .min()
                .is_some_and(|least| *least >= known)
        {
            return Err(
                ReadError::NoSharedColumn(header.input.clone(), first.input.clone()).into(),
            );
        }
        self.see_folders(header);
        Ok(())
    }

    fn wants_more(&self, depth: Depth) -> bool {
        match depth {
            Depth::AllRows | Depth::Sample => true,
            Depth::Arrived => false,
            Depth::FirstRow => self.rows == 0 || self.lacks_a_good_time(),
        }
    }

    /// Learns an input's columns without any of its rows. One that names none has those that `schema` declares.
    pub fn start_input(&mut self, header: &Header) {
        self.first.get_or_insert_with(|| header.clone());
        self.delimiter = self.delimiter.or(header.delimiter);
        if header.names.is_empty() {
            let is_member = |name: &String| {
                self.derived
                    .iter()
                    .any(|(_, seen)| seen.earlier.is_some() && seen.name == *name)
            };
            let declared = Vec::from_iter(
                self.types
                    .declared_names()
                    .into_iter()
                    .filter(|name| !is_member(name)),
            );
            self.places.clear();
            self.extend(&declared, header);
        }
        self.places.clear();
        self.extend(&header.names, header);
    }

    pub fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    fn extend(&mut self, names: &[String], header: &Header) {
        for name in &names[self.places.len()..] {
            let place = self.column(name, names);
            self.places.push(place);
        }
        self.derived
            .iter_mut()
            .for_each(|(derived, _)| derived.locate(names, &header.folders));
    }

    fn column(&mut self, name: &str, names: &[String]) -> usize {
        self.names.find(name, names).unwrap_or_else(|| {
            self.names.add(name);
            self.columns.push(SeenColumn::new(name, &self.types));
            self.columns.len() - 1
        })
    }

    #[inline]
    pub fn see(&mut self, record: &Record, header: &Header) {
        let place = (header.input.as_str(), record.at);
        if record.names.len() > self.places.len() {
            self.extend(record.names, header);
        }
        self.rows += 1;
        for (cell, column) in record
            .cells
            .iter()
            .zip(&self.places)
            .filter(|(cell, _)| !cell.is_null())
        {
            self.columns[*column].see(
                &record.text[cell.start..cell.end],
                cell.form,
                &self.types,
                place,
            );
        }
        for (derived, seen) in self
            .derived
            .iter_mut()
            .filter(|(derived, _)| derived.is_found)
        {
            derived.fill(record);
            if let (cell @ [_, ..], form) = derived.cell() {
                seen.see(cell, form, &self.types, place);
            }
        }
    }

    /// Returns how many rows it has.
    fn see_block(&mut self, block: Block, header: &Header) -> usize {
        if block.names.len() > self.places.len() {
            self.extend(block.names, header);
        }
        for (place, column) in self.places.iter().enumerate().take(block.names.len()) {
            let cells = (block.first_line..).zip(block.column(place));
            let cells = cells.filter(|(_, cell)| !cell.is_empty());
            self.columns[*column].see_all(cells, &self.types, &header.input);
        }
        self.rows += block.rows();
        block.rows()
    }

    /// The values that a file's folders give to all of its rows.
    pub fn see_folders(&mut self, header: &Header) {
        for (name, value) in &header.folders {
            let column = self.column(name, &[]);
            if !value.is_empty() && !self.places.contains(&column) {
                let place = (&*format!("the folder {name}={value}"), At::Nowhere);
                self.columns[column].see(value.as_bytes(), Form::Plain, &self.types, place);
            }
        }
    }

    /// The columns, and those made from them that some input has had the parts for.
    fn all_columns(&self) -> impl Iterator<Item = &SeenColumn> {
        let found = self.derived.iter().filter(|(derived, _)| derived.is_found);
        self.columns.iter().chain(found.map(|(_, seen)| seen))
    }

    /// Whether a time column has had nothing but bad times so far, if those are tolerated.
    fn lacks_a_good_time(&self) -> bool {
        let roles = &self.types.roles;
        let times: Vec<_> = roles
            .times
            .iter()
            .cloned()
            .chain(roles.dates_and_times.iter().map(|both| both.name()))
            .collect();
        self.all_columns().any(|column| {
            column
                .tolerant
                .as_ref()
                .is_some_and(|tolerant| tolerant.most().values() == 0)
                && times
                    .iter()
                    .any(|time| time.eq_ignore_ascii_case(&column.name))
                && self.types.declared_kind(&column.name).is_none()
        })
    }
}
