//! Takes rows in as few batches as can hold them. One array of plain text, or of lists, holds at most 2 GiB.
//!
//! Arrow's offsets have 32 bits, so a gather into one array would fail on a large result. Callers treat the batches as
//! the chunks of one column.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::{concat_batches, interleave, take};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use datafusion::common::Result;

use crate::columnar::{RowSizes, count_fitting, footprint};

const CHUNK_BYTES: usize = 1 << 30;

/// The rows of `batches` at these positions, or else all of them, in one batch or more. A NULL position gives a row of
/// NULLs, which `schema` must allow.
///
/// # Errors
///
/// If the batches do not have that schema.
pub fn taken_in_chunks(
    schema: &SchemaRef,
    batches: &[RecordBatch],
    positions: Option<&Int64Array>,
) -> Result<Vec<RecordBatch>> {
    in_chunks_of(CHUNK_BYTES, schema, batches, positions)
}

fn in_chunks_of(
    most_bytes: usize,
    schema: &SchemaRef,
    batches: &[RecordBatch],
    positions: Option<&Int64Array>,
) -> Result<Vec<RecordBatch>> {
    let batch = |columns: Result<Vec<ArrayRef>, ArrowError>, rows: usize| {
        let rows = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(Arc::clone(schema), columns?, &rows)
    };
    let bytes = batches.iter().map(|batch| footprint(batch.columns()));
    let fit_together = bytes.sum::<usize>() <= most_bytes;
    let Some(positions) = positions else {
        return Ok(match fit_together {
            true => vec![concat_batches(schema, batches)?],
            false => batches.to_vec(),
        });
    };

    let sizes = Vec::from_iter(batches.iter().map(|batch| RowSizes::of(batch.columns())));
    let widest = sizes.iter().map(|sizes| sizes.widest).max().unwrap_or(0);
    if positions.is_empty()
        || (fit_together && widest.saturating_mul(positions.len()) <= most_bytes)
    {
        let all = concat_batches(schema, batches.iter().filter(|_| !positions.is_empty()))?;
        let columns = all
            .columns()
            .iter()
            .map(|column| take(column, positions, None));
        return Ok(vec![batch(columns.collect(), positions.len())?]);
    }

    // The row of NULLs stands after the last batch.
    let nulls = Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|field| new_null_array(field.data_type(), 1)),
    );
    let ends = Vec::from_iter(batches.iter().scan(0, |end, batch| {
        *end += batch.num_rows();
        Some(*end)
    }));
    let locate = |position: Option<i64>| match position {
        Some(position) => {
            let place = ends.partition_point(|end| *end <= position as usize);
            (
                place,
                position as usize + batches[place].num_rows() - ends[place],
            )
        }
        None => (batches.len(), 0),
    };
    let located = Vec::from_iter(positions.iter().map(locate));

    let (mut rest, mut chunks) = (&located[..], Vec::new());
    while !rest.is_empty() {
        let size =
            |&(place, row): &(usize, usize)| sizes.get(place).map_or(0, |sizes| sizes.get(row));
        let rows;
        (rows, rest) = rest.split_at(count_fitting(rest.iter().map(size), most_bytes));
        let column = |(column, null): (usize, &ArrayRef)| {
            let sources = batches
                .iter()
                .map(|batch| batch.column(column))
                .chain([null]);
            interleave(&Vec::from_iter(sources.map(AsRef::as_ref)), rows)
        };
        chunks.push(batch(
            nulls.iter().enumerate().map(column).collect(),
            rows.len(),
        )?);
    }
    Ok(chunks)
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, StringArray};

    use super::*;

    #[test]
    fn chunks_hold_the_rows_that_one_batch_would() {
        let mut rng = fastrand::Rng::with_seed(9);
        let texts: Vec<_> = (0..200)
            .map(|row| row.to_string().repeat(rng.usize(..900)))
            .collect();
        let batch = |texts: &[String]| {
            let column: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
            RecordBatch::try_from_iter_with_nullable([("text", column, true)]).unwrap()
        };
        let batches = [&texts[..70], &[], &texts[70..]].map(batch);
        let positions =
            Int64Array::from_iter((0..500).map(|_| (rng.u8(..9) > 0).then(|| rng.i64(0..200))));
        let expected = positions
            .iter()
            .map(|row| Some(texts[row? as usize].as_str()));

        for (most_bytes, counts) in [(20_000, 20..60), (CHUNK_BYTES, 1..2)] {
            let chunks =
                in_chunks_of(most_bytes, &batches[0].schema(), &batches, Some(&positions)).unwrap();
            let columns = chunks
                .iter()
                .map(|chunk| chunk.column(0).as_string::<i32>());
            assert!(counts.contains(&chunks.len()), "{}", chunks.len());
            assert!(
                columns
                    .clone()
                    .all(|column| column.values().len() <= most_bytes)
            );
            assert!(Vec::from_iter(columns.flatten()) == Vec::from_iter(expected.clone()));
        }
    }
}
