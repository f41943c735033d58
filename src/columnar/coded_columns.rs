//! While rows wait to be sorted, text with few different values stands as two-byte codes.
//! That is an eighth of a string view, to hold and to move.
//!
//! The sorter of an input asks for a [`Coder`] at its first batch, and decodes the rows again as they leave. Codes are
//! only ever added, so a code keeps its meaning for the whole sort.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, UInt16Array, UInt32Array, new_empty_array,
};
use arrow::compute::{concat, filter, is_not_null, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt16Type};
use datafusion::common::Result;

use super::keys::ids::KeyIds;
use super::views::{Waste, compacted};

const MOST_VALUES: usize = 1 << 14;
const MOST_BYTES: usize = 1 << 20;
/// A column is coded if its values come so often in the first batch.
const FEWEST_REPEATS: usize = 4;

/// What the codes of some columns stand for.
#[derive(Clone)]
pub(crate) struct Codebook {
    plain: SchemaRef,
    /// With the column's place.
    values: Vec<(usize, ArrayRef)>,
}

impl Codebook {
    pub fn decode(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (_, mut columns, _) = batch.into_parts();
        for (place, values) in &self.values {
            columns[*place] = take(values, columns[*place].as_primitive::<UInt16Type>(), None)?;
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.plain), columns)?)
    }
}

pub(crate) struct Coder {
    pub book: Codebook,
    coded: SchemaRef,
    /// For each column of the book. They number its values by their places.
    ids: Vec<KeyIds>,
}

impl Coder {
    /// `None` if no column is worth it.
    pub fn for_batches_like(first: &RecordBatch) -> Result<Option<Self>> {
        let (mut fields, mut values) = (first.schema().fields().to_vec(), Vec::new());
        for (place, column) in first.columns().iter().enumerate() {
            if column.data_type() != &DataType::Utf8View {
                continue;
            }
            let mut ids = KeyIds::default();
            ids.assign(column, &mut Vec::new())?;
            if FEWEST_REPEATS * ids.len() <= column.len() {
                fields[place] = Field::new(fields[place].name(), DataType::UInt16, true).into();
                values.push((place, new_empty_array(column.data_type())));
            }
        }
        Ok((!values.is_empty()).then(|| Self {
            coded: Arc::new(Schema::new(fields)),
            ids: values.iter().map(|_| KeyIds::default()).collect(),
            book: Codebook {
                plain: first.schema(),
                values,
            },
        }))
    }

    /// `None` once there are too many values. The book still serves for the earlier batches.
    pub fn encode(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let mut columns = batch.columns().to_vec();
        for ((place, values), ids) in self.book.values.iter_mut().zip(&mut self.ids) {
            let column = &columns[*place];
            let (present, mut codes) = (filter(column, &is_not_null(column)?)?, Vec::new());
            ids.assign(&present, &mut codes)?;
            if ids.len() > MOST_VALUES || ids.heap_bytes() > MOST_BYTES {
                return Ok(None);
            }
            if ids.len() > values.len() {
                *values = with_new_values(values, &present, &codes)?;
            }

            let mut codes = codes.into_iter().map(|code| code as u16);
            columns[*place] = Arc::new(match column.nulls() {
                None => UInt16Array::from(Vec::from_iter(codes)),
                Some(nulls) => nulls
                    .iter()
                    .map(|is_valid| is_valid.then(|| codes.next())?)
                    .collect(),
            });
        }
        Ok(Some(RecordBatch::try_new(
            Arc::clone(&self.coded),
            columns,
        )?))
    }
}

/// New codes come in rising order.
fn with_new_values(known: &ArrayRef, column: &ArrayRef, codes: &[u32]) -> Result<ArrayRef> {
    let mut firsts = Vec::new();
    for (row, code) in (0..).zip(codes) {
        if *code as usize == known.len() + firsts.len() {
            firsts.push(row);
        }
    }
    let new = take(column, &UInt32Array::from(firsts), None)?;
    compacted(&concat(&[known, &new])?, Waste::None)
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;

    use super::*;

    #[test]
    fn rows_come_back_as_they_were_until_there_are_too_many_values() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut batch = |values: usize| {
            let text = |_| {
                let value = rng.usize(..values);
                (rng.u8(..9) > 0).then(|| value.to_string().repeat(value % 7))
            };
            let column: ArrayRef = Arc::new(StringViewArray::from_iter((0..2000).map(text)));
            RecordBatch::try_from_iter([("text", column)]).unwrap()
        };
        assert!(Coder::for_batches_like(&batch(5000)).unwrap().is_none());

        let mut coder = Coder::for_batches_like(&batch(3)).unwrap().unwrap();
        let batches = (1..60).map(|round| batch(round * round * 30));
        let coded: Vec<_> = batches
            .map_while(|plain| Some((coder.encode(&plain).unwrap()?, plain)))
            .collect();
        assert!((5..59).contains(&coded.len()));
        for (coded, plain) in coded {
            assert_eq!(coder.book.decode(coded).unwrap(), plain);
        }
    }
}
