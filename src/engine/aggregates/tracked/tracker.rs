//! What a function must offer so that a window can move by single values.
//!
//! It has a state for each key and frame, which always holds a consecutive run of the key's values. A value is known by
//! its *position*, which counts the key's values from the first.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, exec_datafusion_err};

use crate::columnar::strict_cast;
use crate::engine::aggregates::keeping::Keeping;

pub(in crate::engine::aggregates) trait Tracker<K: Keeping>:
    Send + 'static
{
    type State: Default + Send;
    /// What it has found for some windows.
    type Found: Default;

    /// Whether a row whose value is NULL counts.
    const KEEPS_NULLS: bool = false;

    fn add(_state: &mut Self::State, _position: u64, _value: &K::Value) {}

    fn remove(_state: &mut Self::State, _position: u64, _value: &K::Value) {}

    fn heap_bytes(_state: &Self::State) -> usize {
        0
    }

    /// For a function that needs only the last values of a window: how many.
    fn last_needed(&self) -> Option<usize> {
        None
    }

    /// Notes the result for one more window. `last` are its last values, if those are needed.
    fn note(
        state: &Self::State,
        last: impl Iterator<Item = Option<K::Value>>,
        found: &mut Self::Found,
    );

    fn column(&self, found: Self::Found, keeping: &K) -> Result<ArrayRef>;
}

/// Some lists of values, one after another.
#[derive(Default)]
pub(in crate::engine::aggregates) struct Lists<Value> {
    values: Vec<Value>,
    are_present: Vec<bool>,
    lengths: Vec<usize>,
}

impl<Value: Default> Lists<Value> {
    pub(super) fn push(&mut self, list: impl Iterator<Item = Option<Value>>) {
        let start = self.values.len();
        for value in list {
            self.are_present.push(value.is_some());
            self.values.push(value.unwrap_or_default());
        }
        self.lengths.push(self.values.len() - start);
    }

    /// An empty list is NULL, as that of `array_agg` is.
    pub(super) fn column(
        self,
        keeping: &impl Keeping<Value = Value>,
        item: &DataType,
    ) -> Result<ArrayRef> {
        i32::try_from(self.values.len()).map_err(|_| {
            exec_datafusion_err!("`aggregates`: the lists have too many values; narrow the window")
        })?;
        let values = strict_cast(&keeping.write(self.values, self.are_present.into())?, item)?;
        let nulls = NullBuffer::from_iter(self.lengths.iter().map(|length| *length > 0));
        let field = Field::new_list_field(item.clone(), true);
        let offsets = OffsetBuffer::from_lengths(self.lengths);
        Ok(Arc::new(ListArray::try_new(
            field.into(),
            offsets,
            values,
            Some(nulls),
        )?))
    }
}
