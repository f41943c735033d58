//! The types that a job has for one input, as its checkpoint stores them.
//!
//! They are guessed once, in the first run. After that they only widen: a reader that meets a cell or a file which
//! does not fit proposes wider ones, and the job plans its query for those. If the query cannot take a change, the job
//! refuses it, and the reader treats what needs it as it would under fixed types.

use arrow::datatypes::{Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};

use super::kind::Kind;
use super::problem::OddCell;
use crate::source::options::values::TypeChange;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SavedTypes {
    /// Of text files, live text and messages.
    Text(ColumnTypes),
    /// Of files that have types of their own.
    Arrow(#[serde(with = "in_base64")] SchemaRef),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ColumnTypes {
    pub columns: Vec<ColumnType>,
    /// Members of JSON objects, and dates with their times of day.
    pub derived: Vec<ColumnType>,
    /// The option that the times were read under.
    pub time_format: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ColumnType {
    pub name: String,
    pub kind: Kind,
    /// It holds whole numbers, each in its one plain spelling.
    pub is_plain: bool,
    /// Why it is text, if that is by accident.
    pub odd_cell: Option<OddCell>,
}

impl ColumnTypes {
    pub fn all(&self) -> impl Iterator<Item = &ColumnType> {
        self.columns.iter().chain(&self.derived)
    }

    /// Columns keep their places, and new ones follow.
    pub fn changes_from(&self, earlier: &Self) -> Vec<TypeChange> {
        let changes = |now: &[ColumnType], earlier: &[ColumnType]| {
            let change = |(place, column): (usize, &ColumnType)| {
                let before = earlier.get(place).filter(|own| own.name == column.name);
                let before = before.or_else(|| earlier.iter().find(|own| own.name == column.name));
                let is_same = before
                    .is_some_and(|own| (own.kind, own.is_plain) == (column.kind, column.is_plain));
                let to = before.map(|_| column.kind.in_words().to_owned());
                (!is_same).then(|| TypeChange {
                    column: column.name.clone(),
                    to,
                })
            };
            Vec::from_iter(now.iter().enumerate().filter_map(change))
        };
        [
            changes(&self.columns, &earlier.columns),
            changes(&self.derived, &earlier.derived),
        ]
        .concat()
    }
}

impl SavedTypes {
    pub fn changes_from(&self, earlier: &Self) -> Vec<TypeChange> {
        match (self, earlier) {
            (Self::Text(now), Self::Text(earlier)) => now.changes_from(earlier),
            (Self::Arrow(now), Self::Arrow(earlier)) => {
                let changes = now.fields().iter().filter_map(|field| {
                    let before = earlier.field_with_name(field.name()).ok();
                    let to = before.map(|_| field.data_type().to_string());
                    let is_same = before.is_some_and(|own| own.data_type() == field.data_type());
                    (!is_same).then(|| TypeChange {
                        column: field.name().clone(),
                        to,
                    })
                });
                changes.collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether a time in text has come that nanoseconds cannot count, in a column for which `is_wanted` holds.
    pub fn gives_up_nanoseconds(&self, earlier: &Self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let (Self::Text(now), Self::Text(earlier)) = (self, earlier) else {
            return false;
        };
        let has_unit = |column: &ColumnType, wanted| matches!(column.kind, Kind::Time { unit, .. } if unit == wanted);
        let mut coarser = now
            .all()
            .filter(|own| is_wanted(&own.name) && has_unit(own, TimeUnit::Microsecond));
        coarser.any(|own| {
            earlier
                .all()
                .any(|before| before.name == own.name && has_unit(before, TimeUnit::Nanosecond))
        })
    }

    /// The same, with microseconds for the nanoseconds of those columns of text.
    pub fn without_nanoseconds(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        if let Self::Text(ColumnTypes {
            columns, derived, ..
        }) = &mut self
        {
            for column in columns.iter_mut().chain(derived) {
                if let Kind::Time {
                    unit: unit @ TimeUnit::Nanosecond,
                    ..
                } = &mut column.kind
                    && is_wanted(&column.name)
                {
                    *unit = TimeUnit::Microsecond;
                }
            }
        }
        self
    }

    /// The same, but as in `earlier` for the columns whose change is refused.
    pub fn without(&self, refused: &[TypeChange], earlier: &Self) -> Self {
        let changes = self.changes_from(earlier);
        let stays = |name: &String| {
            changes
                .iter()
                .any(|change| change.column == *name && refused.contains(change))
        };
        match (self, earlier) {
            (Self::Text(now), Self::Text(earlier)) => {
                let kept = |now: &[ColumnType], earlier: &[ColumnType]| {
                    let kept = now.iter().filter_map(|column| match stays(&column.name) {
                        true => earlier.iter().find(|own| own.name == column.name),
                        false => Some(column),
                    });
                    kept.cloned().collect()
                };
                Self::Text(ColumnTypes {
                    columns: kept(&now.columns, &earlier.columns),
                    derived: kept(&now.derived, &earlier.derived),
                    time_format: now.time_format.clone(),
                })
            }
            (Self::Arrow(now), Self::Arrow(earlier)) => {
                let kept = now
                    .fields()
                    .iter()
                    .filter_map(|field| match stays(field.name()) {
                        true => earlier
                            .fields()
                            .iter()
                            .find(|own| own.name() == field.name()),
                        false => Some(field),
                    });
                Self::Arrow(Schema::new(Vec::from_iter(kept.cloned())).into())
            }
            _ => self.clone(),
        }
    }
}

/// A schema is stored as an Arrow stream without rows, since only that form is sure to keep all of it.
mod in_base64 {
    use arrow::datatypes::SchemaRef;
    use arrow::ipc::reader::StreamReader;
    use arrow::ipc::writer::StreamWriter;
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(schema: &SchemaRef, to: S) -> Result<S::Ok, S::Error> {
        let stream = StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner);
        to.serialize_str(&BASE64_STANDARD.encode(stream.map_err(ser::Error::custom)?))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SchemaRef, D::Error> {
        let stream = BASE64_STANDARD
            .decode(String::deserialize(from)?)
            .map_err(de::Error::custom)?;
        Ok(StreamReader::try_new(&stream[..], None)
            .map_err(de::Error::custom)?
            .schema())
    }
}
