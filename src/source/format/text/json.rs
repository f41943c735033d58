//! Splits one JSON object into cells. Numbers keep their digits, and nested values their text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::source::schema::record::{Cell, Form, MOST_COLUMNS, Record};

/// Where row after row brings a new field, the names are data, and the table would grow with the square of its rows.
const MOST_ROWS_WITH_NEW_FIELDS: usize = 5_000;

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Debug, Default)]
pub(crate) struct JsonCells {
    /// Every field name seen so far, in order of first sight.
    pub names: Vec<String>,
    places: HashMap<String, usize>,
    rows_with_new_fields: usize,
    text: Vec<u8>,
    cells: Vec<Cell>,
}

impl JsonCells {
    /// The error says what is wrong with the object.
    pub fn split(&mut self, object: &[u8], line: usize) -> Result<Record<'_>, String> {
        self.text.clear();
        self.cells.clear();
        self.cells.resize(self.names.len(), Cell::NULL);
        let known_fields = self.names.len();
        let mut parser = serde_json::Deserializer::from_slice(object);
        parser
            .deserialize_map(&mut *self)
            .and_then(|()| parser.end())
            .map_err(|error| {
                let message = error.to_string();
                let problem = message
                    .rsplit_once(" at line ")
                    .map_or(message.as_str(), |(problem, _)| problem);
                let problem: String = problem
                    .chars()
                    .take(200)
                    .flat_map(char::escape_debug)
                    .collect();
                format!(
                    "this is not one JSON object ({problem}, at character {})",
                    error.column()
                )
            })?;
        if self.names.len() > known_fields {
            if self.rows_with_new_fields == MOST_ROWS_WITH_NEW_FIELDS {
                for name in self.names.drain(known_fields..) {
                    self.places.remove(&name);
                }
                return Err(format!(
                    "more than {MOST_ROWS_WITH_NEW_FIELDS} rows have each brought a new field, and each field is a \
                     column: put those whose names vary under one field, as with jq -c '{{t, rest: del(.t)}}'"
                ));
            }
            self.rows_with_new_fields += 1;
        }
        Ok(Record {
            text: &self.text,
            cells: &self.cells,
            names: &self.names,
            line,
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

pub(crate) fn cell_of(value: &RawValue) -> serde_json::Result<(Cow<'_, str>, Form)> {
    Ok(match value.get().as_bytes()[0] {
        b'n' => (Cow::Borrowed(""), Form::Plain),
        b'"' => (
            serde_json::from_str::<Text>(value.get())?.0,
            Form::JsonString,
        ),
        b'{' | b'[' => (value.get().into(), Form::JsonNested),
        _ => (value.get().into(), Form::Plain),
    })
}

impl<'de> Visitor<'de> for &mut JsonCells {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
        let mut expected = 0;
        while let Some((Text(name), value)) = fields.next_entry::<Text, &RawValue>()? {
            let place = self.place_of(&name, expected).ok_or_else(|| {
                Error::custom(format!("more than {MOST_COLUMNS} different fields"))
            })?;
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
