//! The pass over a table's rows that infers their types.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::column::ColumnInference;
use super::odd_cells::OddCells;
use super::tolerant::TolerantInference;
use crate::source::options::roles::Roles;
use crate::source::schema::derived::{Derivation, Derived};
use crate::source::schema::kind::{is_key_null_mark, is_missing_marker};
use crate::source::schema::read_schema::Names;
use crate::source::schema::record::{Form, Record, bad_cell};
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
}

impl SeenColumn {
    fn new(name: &str, type_options: &TypeOptions) -> Self {
        let tolerant = (type_options.tolerates_bad_times || type_options.bad_rows.are_set_aside())
            .then(|| Box::new(TolerantInference::new(name, type_options)));
        Self {
            name: name.to_owned(),
            shown: ColumnInference::new(name, type_options),
            tolerant,
            odd_cells: None,
            has_key_null_mark: false,
        }
    }

    #[inline]
    fn see(
        &mut self,
        cell: &[u8],
        form: Form,
        type_options: &TypeOptions,
        place: impl Fn() -> String,
    ) {
        if type_options.is_null(cell) {
            return;
        }
        self.has_key_null_mark |= is_key_null_mark(cell);
        let objection = |problem| bad_cell(&place(), &self.name, cell, problem);
        let (were_numbers, were_times) = (self.shown.numbers.stands(), self.shown.times.stands());
        if let Some(problem) = self.shown.see(cell, form, type_options) {
            self.shown.objection = Some(objection(problem));
        }
        if !self.shown.stands() && !cell.is_empty() && !is_missing_marker(cell) {
            let before = self.shown.values() - 1;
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
            tolerant.see(cell, form, type_options, objection);
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct SchemaInference {
    pub(crate) type_options: Arc<TypeOptions>,
    pub names: Names,
    pub(crate) columns: Vec<SeenColumn>,
    pub(crate) derived: Vec<(Derived, SeenColumn)>,
    /// The `column=value` folders of the input being read.
    pub partitions: Vec<(String, String)>,
    /// For each column of the input being read, its column in the table.
    places: Vec<usize>,
    pub rows: usize,
    pub delimiter: Option<u8>,
}

impl SchemaInference {
    pub fn new(type_options: Arc<TypeOptions>) -> Self {
        let Roles {
            keys, times, ends, ..
        } = &type_options.roles;
        let named = type_options
            .declared_names()
            .into_iter()
            .chain([keys, times, ends].into_iter().flatten().cloned());
        let dotted: BTreeSet<_> = named.filter(|name| name.contains('.')).collect();
        let members = dotted
            .into_iter()
            .map(|name| (name.clone(), Derivation::Member(name)));
        let joined = type_options
            .roles
            .distinct_dates_and_times()
            .map(|both| (both.name(), Derivation::DateAndTime(both.clone())));
        let derived = members
            .chain(joined)
            .map(|(name, how)| (Derived::new(how), SeenColumn::new(&name, &type_options)));
        Self {
            derived: derived.collect(),
            partitions: Vec::new(),
            type_options,
            names: Names::default(),
            columns: Vec::new(),
            places: Vec::new(),
            rows: 0,
            delimiter: None,
        }
    }

    pub fn start_input(&mut self, names: &[String]) {
        self.places.clear();
        self.extend(names);
    }

    fn extend(&mut self, names: &[String]) {
        for name in &names[self.places.len()..] {
            let place = self.column(name, names);
            self.places.push(place);
        }
        self.derived
            .iter_mut()
            .for_each(|(derived, _)| derived.locate(names, &self.partitions));
    }

    fn column(&mut self, name: &str, names: &[String]) -> usize {
        self.names.find(name, names).unwrap_or_else(|| {
            self.names.add(name);
            self.columns.push(SeenColumn::new(name, &self.type_options));
            self.columns.len() - 1
        })
    }

    /// `place` names the row in messages.
    #[inline]
    pub fn see(&mut self, record: &Record, place: impl Fn() -> String) {
        if record.names.len() > self.places.len() {
            self.extend(record.names);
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
                &self.type_options,
                &place,
            );
        }
        for (derived, seen) in self
            .derived
            .iter_mut()
            .filter(|(derived, _)| derived.is_found)
        {
            derived.fill(record);
            if let (cell @ [_, ..], form) = derived.cell() {
                seen.see(cell, form, &self.type_options, &place);
            }
        }
    }

    /// The values that a file's folders give to all of its rows.
    pub fn see_partitions(&mut self) {
        for (name, value) in &std::mem::take(&mut self.partitions) {
            let column = self.column(name, &[]);
            if !value.is_empty() && !self.places.contains(&column) {
                self.columns[column].see(value.as_bytes(), Form::Plain, &self.type_options, || {
                    format!("the folder {name}={value}")
                });
            }
        }
    }

    /// Whether each of these columns is declared, or has had a value. After the first row, a name that
    /// the table lacks is taken for one of another table.
    pub fn knows_types_of(&self, names: &[String]) -> bool {
        let derived = self
            .derived
            .iter()
            .filter(|(derived, _)| derived.is_found)
            .map(|(_, seen)| seen);
        let columns = self.columns.iter().chain(derived);
        names.iter().all(|name| {
            let column = columns
                .clone()
                .find(|column| column.name.eq_ignore_ascii_case(name));
            self.type_options.declared_kind(name).is_some()
                || column.map_or(self.rows > 0, |column| column.shown.values() > 0)
        })
    }

    /// Whether a time column has had nothing but bad times so far, if those are tolerated.
    pub fn lacks_a_good_time(&self) -> bool {
        let roles = &self.type_options.roles;
        let times: Vec<_> = roles
            .times
            .iter()
            .cloned()
            .chain(roles.dates_and_times.iter().map(|both| both.name()))
            .collect();
        let derived = self
            .derived
            .iter()
            .filter(|(derived, _)| derived.is_found)
            .map(|(_, seen)| seen);
        self.columns.iter().chain(derived).any(|column| {
            column
                .tolerant
                .as_ref()
                .is_some_and(|tolerant| tolerant.most().values() == 0)
                && times
                    .iter()
                    .any(|time| time.eq_ignore_ascii_case(&column.name))
                && self.type_options.declared_kind(&column.name).is_none()
        })
    }

    /// Whether the input being read has columns, and none of them is among the table's first `known`.
    pub fn is_stranger_to(&self, known: usize) -> bool {
        known > 0
            && self
                .places
                .iter()
                .min()
                .is_some_and(|first| *first >= known)
    }
}
