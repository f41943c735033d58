//! Splits one JSON object into cells. Numbers keep their digits, and nested values their text.
//!
//! So JSON Lines go through the same inference and conversion as CSV. A field keeps the place that it got when it was
//! first seen, whatever its place in a later object.

use std::collections::HashMap;
use std::fmt;

use datafusion::common::Result;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::source::format::debezium::json::JsonChanges;
use crate::source::schema::problem::{At, RowProblem};
use crate::source::schema::record::{Cell, JsonText, MOST_COLUMNS, Next, Record, cell_of};

/// Where row after row brings a new field, the names are data, and the table would grow with the square of its rows.
const MOST_ROWS_WITH_NEW_FIELDS: usize = 5_000;

/// Splits rows, or the events of a change log.
#[derive(Debug)]
pub(crate) struct JsonRows {
    changes: Option<JsonChanges>,
    pub cells: JsonCells,
}

impl JsonRows {
    pub fn new(are_changes: bool) -> Self {
        Self {
            changes: are_changes.then(JsonChanges::default),
            cells: JsonCells::default(),
        }
    }

    pub fn split(&mut self, object: &[u8], at: At) -> Next<'_> {
        let Some(changes) = &mut self.changes else {
            return self.cells.split(object, at);
        };
        match changes.row_of(object) {
            Ok(Some(row)) => self.cells.split(row, at),
            Ok(None) => Next::Skipped,
            Err(problem) => Next::Bad(problem.into()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct JsonCells {
    /// Every field name seen so far, in order of first sight.
    names: Vec<String>,
    places: HashMap<String, usize>,
    rows_with_new_fields: usize,
    /// The last object had a field for which the table has no room.
    is_too_wide: bool,
    text: Vec<u8>,
    cells: Vec<Cell>,
}

impl JsonCells {
    /// The cells of one object, with NULL for each field that it lacks.
    pub fn split(&mut self, object: &[u8], at: At) -> Next<'_> {
        self.text.clear();
        self.cells.clear();
        self.cells.resize(self.names.len(), Cell::NULL);
        let known_fields = self.names.len();
        let mut parser = serde_json::Deserializer::from_slice(object);
        if let Err(error) = parser
            .deserialize_map(&mut *self)
            .and_then(|()| parser.end())
        {
            return Next::Bad(Box::new(match std::mem::take(&mut self.is_too_wide) {
                true => RowProblem::TooManyFields(MOST_COLUMNS),
                false => error.into(),
            }));
        }
        if self.names.len() > known_fields {
            if self.rows_with_new_fields == MOST_ROWS_WITH_NEW_FIELDS {
                for name in self.names.drain(known_fields..) {
                    self.places.remove(&name);
                }
                return Next::Bad(RowProblem::TooManyNewFields(MOST_ROWS_WITH_NEW_FIELDS).into());
            }
            self.rows_with_new_fields += 1;
        }
        Next::Row(Record {
            text: &self.text,
            cells: &self.cells,
            names: &self.names,
            at,
        })
    }

    fn place_of(&mut self, name: &str, expected: usize) -> Option<usize> {
        if self.names.get(expected).is_some_and(|known| known == name) {
            return Some(expected);
        }
        if !self.places.contains_key(name) && self.names.len() < MOST_COLUMNS {
            self.places.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.cells.push(Cell::NULL);
        }
        self.places.get(name).copied()
    }
}

impl<'de> Visitor<'de> for &mut JsonCells {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
        let mut expected = 0;
        while let Some((JsonText(name), value)) = fields.next_entry::<JsonText, &RawValue>()? {
            let Some(place) = self.place_of(&name, expected) else {
                self.is_too_wide = true;
                return Err(Error::custom("too many fields"));
            };
            if !self.cells[place].is_null() {
                return Err(Error::custom(format!("the field {name} is given twice")));
            }
            let (text, form) = cell_of(value).map_err(Error::custom)?;
            self.cells[place] = Cell {
                start: self.text.len(),
                end: self.text.len() + text.len(),
                form,
            };
            self.text.extend_from_slice(text.as_bytes());
            expected = place + 1;
        }
        Ok(())
    }
}
