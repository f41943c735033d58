//! A change event in JSON, rewritten as the JSON object of its row.
//!
//! The row is then split, typed and widened like any other JSON. Kafka Connect may wrap each event as
//! `{"schema": …, "payload": …}`, and that schema names the encodings of its times and decimals.

use std::borrow::Cow;
use std::fmt;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::util::display::array_value_to_string;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, SecondsFormat};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::encoding::{Encoding, decimal_text};
use super::envelope::{SOURCE_TIMES, deletes, name_of_row};
use crate::columnar::{CDC_DELETED, CDC_TIME};
use crate::source::schema::problem::{ChangeProblem, RowProblem};
use crate::source::schema::record::JsonText;

/// A column that has an encoding.
#[derive(Debug)]
struct Encoded {
    name: String,
    encoding: Encoding,
    scale: i32,
}

#[derive(Debug, Default)]
pub(crate) struct JsonChanges {
    /// The text of the last schema, which seldom changes, and what it says.
    schema: String,
    encoded: Vec<Encoded>,
    row: Vec<u8>,
}

impl JsonChanges {
    /// `None` for a tombstone.
    pub fn row_of(&mut self, message: &[u8]) -> Result<Option<&[u8]>, RowProblem> {
        let parsed: Option<Members> = serde_json::from_slice(message)?;
        let Some(mut event) = parsed else {
            return Ok(None);
        };
        let schema = event.get("schema").map_or("", RawValue::get);
        if schema != self.schema {
            (self.schema, self.encoded) = (schema.to_owned(), encoded_columns(schema));
        }
        if event.0.iter().any(|(name, _)| name == "payload") {
            let Some(payload) = event.get("payload") else {
                return Ok(None);
            };
            event = Members::of(payload).ok_or(ChangeProblem::Lacks("op"))?;
        }

        let op = event
            .get("op")
            .and_then(|op| serde_json::from_str::<JsonText>(op.get()).ok());
        let deletes = deletes(op.as_ref().map(|op| &*op.0))?;
        let row = event.get(name_of_row(deletes)).and_then(Members::of);
        let row = row.ok_or(ChangeProblem::NoRow(name_of_row(deletes)))?;
        let time = time_of(&event).ok_or(ChangeProblem::Lacks("source.ts_ms"))?;

        self.row.clear();
        self.row.push(b'{');
        for (name, value) in &row.0 {
            if let Some(taken) = [CDC_DELETED, CDC_TIME].into_iter().find(|own| own == name) {
                return Err(ChangeProblem::HasColumn(taken).into());
            }
            let value = match self.encoded.iter().find(|column| column.name == *name) {
                Some(column) => decoded(value, column)?,
                None => value.get().into(),
            };
            serde_json::to_writer(&mut self.row, name)?;
            _ = write!(self.row, ":{value},");
        }
        _ = write!(
            self.row,
            r#""{CDC_DELETED}":{deletes},"{CDC_TIME}":"{time}"}}"#
        );
        Ok(Some(&self.row))
    }
}

fn time_of(event: &Members) -> Option<String> {
    let source = Members::of(event.get("source")?)?;
    let micros = SOURCE_TIMES.iter().find_map(|(name, micros)| {
        source
            .get(name)?
            .get()
            .parse::<i64>()
            .ok()?
            .checked_mul(*micros)
    })?;
    Some(DateTime::from_timestamp_micros(micros)?.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

fn encoded_columns(schema: &str) -> Vec<Encoded> {
    fn fields(of: &Value) -> impl Iterator<Item = &Value> {
        of["fields"].as_array().into_iter().flatten()
    }
    let schema: Value = serde_json::from_str(schema).unwrap_or_default();
    let rows = fields(&schema).filter(|part| part["field"] == "after");
    let encoded = rows.flat_map(fields).filter_map(|column| {
        let scale = column["parameters"]["scale"].as_str();
        Some(Encoded {
            name: column["field"].as_str()?.to_owned(),
            encoding: Encoding::named(column["name"].as_str()?)?,
            scale: scale.and_then(|scale| scale.parse().ok()).unwrap_or(0),
        })
    });
    encoded.collect()
}

/// As JSON text.
fn decoded<'a>(value: &'a RawValue, column: &Encoded) -> Result<Cow<'a, str>, ChangeProblem> {
    #[derive(Deserialize)]
    struct VariableDecimal {
        scale: i32,
        value: String,
    }
    let decimal = |digits: &str, scale| {
        let digits = BASE64_STANDARD
            .decode(digits)
            .map_err(ChangeProblem::value)?;
        Ok(decimal_text(&digits, scale)
            .map_err(ChangeProblem::value)?
            .into())
    };
    let text = value.get();
    match (column.encoding, text.as_bytes()[0], text.parse::<i64>()) {
        (Encoding::Decimal, b'"', _) => decimal(
            &serde_json::from_str::<String>(text).map_err(ChangeProblem::value)?,
            column.scale,
        ),
        (Encoding::VariableDecimal, b'{', _) => {
            let own: VariableDecimal = serde_json::from_str(text).map_err(ChangeProblem::value)?;
            decimal(&own.value, own.scale)
        }
        (Encoding::Zoned, ..) if text.ends_with("infinity\"") => Ok("null".into()),
        // Connect can also be told to write a decimal as a plain number.
        (Encoding::Decimal, ..) | (.., Err(_)) => Ok(text.into()),
        (encoding, _, Ok(count)) => {
            let counts: ArrayRef = Arc::new(Int64Array::from(vec![count]));
            let time = encoding
                .decode(&counts)
                .and_then(|times| array_value_to_string(&times, 0));
            let time = Some(time.map_err(ChangeProblem::value)?).filter(|time| !time.is_empty());
            Ok(Value::from(time).to_string().into())
        }
    }
}

/// The members of an object, in their order.
struct Members<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Members<'a> {
    fn of(object: &'a RawValue) -> Option<Self> {
        serde_json::from_str(object.get()).ok()
    }

    /// `None` if it is missing or null.
    fn get(&self, name: &str) -> Option<&'a RawValue> {
        let (_, value) = self.0.iter().find(|(own, _)| own == name)?;
        Some(*value).filter(|value| value.get() != "null")
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut members: M) -> Result<Self, M::Error> {
        while let Some((JsonText(name), value)) = members.next_entry()? {
            self.0.push((name, value));
        }
        Ok(self)
    }
}
