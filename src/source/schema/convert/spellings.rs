//! Notices when two spellings in a key column are one value, as `2.1` and `2.10` are.
//!
//! As numbers they pair, which is right for prices and wrong for version numbers. Only the user knows which these are,
//! so the reader warns, once for each column.

use hashbrown::HashMap;

use super::value::Value;
use crate::source::schema::guess::Guess;
use crate::source::schema::problem::excerpt;

/// Later cells are still compared with these.
const MOST_VALUES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Spellings {
    first: HashMap<i128, Box<[u8]>, foldhash::fast::RandomState>,
    has_told: bool,
}

impl Spellings {
    pub fn see(&mut self, value: Value, cell: &[u8], column: &str) -> Option<Guess> {
        let value = match value {
            _ if self.has_told => return None,
            Value::Null | Value::Text => return None,
            Value::Boolean(value) => value.into(),
            Value::Count(value) => value.into(),
            Value::Decimal(value) => value,
            Value::Float(value) => value.to_bits().into(),
        };
        let Some(first) = self.first.get(&value) else {
            if self.first.len() < MOST_VALUES {
                self.first.insert(value, cell.into());
            }
            return None;
        };
        self.has_told = **first != *cell;
        self.has_told.then(|| {
            let [first, second, column] = [first, cell, column.as_bytes()].map(excerpt);
            let finding = format!("'{first}' and '{second}' in column '{column}' are one key");
            Guess::warning(
                format!("spellings in {column}"),
                finding,
                "to keep them apart, declare it TEXT in `schema`",
            )
        })
    }
}
