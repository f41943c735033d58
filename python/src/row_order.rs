//! A frame comes back in A's row order, with rows of B alone last. So rows are numbered on the way
//! in and put in order on the way out. Each column also carries where it came from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion_timejoin::datafusion::arrow::array::{Array, AsArray, RecordBatch, UInt64Array};
use datafusion_timejoin::datafusion::arrow::compute::{interleave_record_batch, take};
use datafusion_timejoin::datafusion::arrow::datatypes::{DataType, Field, Schema, UInt64Type};
use datafusion_timejoin::datafusion::common::{Result, internal_datafusion_err};
use datafusion_timejoin::datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion_timejoin::datafusion::prelude::{DataFrame, ident};
use datafusion_timejoin::{JoinKind, Side};

use crate::arrow_stream::Batches;

const ROW: &str = "__row_of_";
const SOURCE: &str = "timejoin.source";
const BATCH_ROWS: usize = 1 << 15;

pub fn numbered(input: &Batches, side: Side) -> Result<Batches> {
    let tagged = input.schema.fields().iter().map(|field| {
        let mut field = field.as_ref().clone();
        let source = format!("{side}{}", field.name());
        field.metadata_mut().insert(SOURCE.to_owned(), source);
        field
    });
    let schema = Arc::new(Schema::new(
        tagged.chain([Field::new(format!("{ROW}{side}"), DataType::UInt64, false)]).collect::<Vec<_>>(),
    ));
    let (mut batches, mut next) = (Vec::new(), 0);
    for batch in &input.batches {
        for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            let rows = BATCH_ROWS.min(batch.num_rows() - start);
            let mut columns = batch.slice(start, rows).columns().to_vec();
            columns.push(Arc::new(UInt64Array::from_iter_values(next..next + rows as u64)));
            next += rows as u64;
            batches.push(RecordBatch::try_new(Arc::clone(&schema), columns)?);
        }
    }
    Ok(Batches { schema, batches })
}

/// The rows must come from one partition.
pub fn numbered_as_read(rows: DataFrame, side: Side) -> Result<DataFrame> {
    let Some(any_column) = rows.schema().columns().into_iter().next() else { return Ok(rows) };
    let (next, types) = (AtomicU64::new(0), vec![rows.schema().field(0).data_type().clone()]);
    let number = move |columns: &[ColumnarValue]| {
        let count = ColumnarValue::values_to_arrays(columns)?[0].len() as u64;
        let first = next.fetch_add(count, Ordering::Relaxed);
        Ok(ColumnarValue::Array(Arc::new(UInt64Array::from_iter_values(first..first + count))))
    };
    let number = create_udf("row_in_file", types, DataType::UInt64, Volatility::Volatile, Arc::new(number));
    rows.with_column(&format!("{ROW}{side}"), number.call(vec![any_column.into()]))
}

/// The row numbers are no column of the user's, so a list of columns in a message leaves them out.
pub fn without_row_columns(message: &str) -> String {
    [Side::A, Side::B]
        .iter()
        .fold(message.to_owned(), |message, side| message.replace(&format!(", {ROW}{side}"), ""))
}

/// Runs the join and puts its rows in order. Where every row has a row of A, A's columns do not go
/// through the join: they are taken by row number afterwards, which is often a mere slice.
pub async fn run(join: DataFrame, a: Option<&Batches>, kind: JoinKind) -> Result<Batches> {
    let schema = Arc::clone(join.schema().inner());
    let may_lack_a = schema.field_with_name(&format!("{ROW}{}", Side::A))?.is_nullable();
    let Some(a) = a.filter(|_| !may_lack_a) else { return in_order(Batches::collect(join).await?) };
    let in_a = |field: &Field| {
        let is_same = |own: &Arc<Field>| {
            own.metadata().get(SOURCE) == field.metadata().get(SOURCE) && own.data_type() == field.data_type()
        };
        a.schema.fields().iter().position(is_same).filter(|_| field.metadata().contains_key(SOURCE))
    };
    // With at most one partner for a row of A, B's numbers decide no order.
    let is_wanted = |field: &&Arc<Field>| {
        *field.name() != format!("{ROW}{}", Side::B) || !matches!(kind, JoinKind::Window | JoinKind::Temporal)
    };
    let fields: Vec<Arc<Field>> = schema.fields().iter().filter(is_wanted).cloned().collect();
    let joined = fields.iter().filter(|field| in_a(field).is_none()).map(|field| ident(field.name()));
    let rest = in_order(Batches::collect(join.select(joined)?).await?)?;

    let (schema, mut batches) = (Arc::new(Schema::new(fields)), Vec::new());
    let (mut inputs, mut input, mut end) = (a.batches.iter(), None, 0);
    for mut batch in rest.batches {
        while batch.num_rows() > 0 {
            let numbers = batch[&format!("{ROW}{}", Side::A)].as_primitive::<UInt64Type>().values().clone();
            let count = numbers.partition_point(|number| *number < end);
            let Some(rows): Option<&RecordBatch> = input.filter(|_| count > 0) else {
                input = Some(
                    inputs
                        .next()
                        .ok_or_else(|| internal_datafusion_err!("a row number is past the end of A"))?,
                );
                end += input.map_or(0, RecordBatch::num_rows) as u64;
                continue;
            };
            let places = UInt64Array::from_iter_values(
                numbers[..count].iter().map(|number| number + rows.num_rows() as u64 - end),
            );
            let is_run = places.values().windows(2).all(|pair| pair[0] + 1 == pair[1]);
            let column = |field: &Arc<Field>| match in_a(field) {
                Some(column) if is_run => Ok(rows.column(column).slice(places.value(0) as usize, count)),
                Some(column) => take(rows.column(column), &places, None),
                None => Ok(batch[field.name()].slice(0, count)),
            };
            batches.push(RecordBatch::try_new(
                Arc::clone(&schema),
                schema.fields().iter().map(column).collect::<Result<_, _>>()?,
            )?);
            batch = batch.slice(count, batch.num_rows() - count);
        }
    }
    Ok(Batches { schema, batches })
}

fn in_order(result: Batches) -> Result<Batches> {
    let numbers = |batch: &RecordBatch, side: Side| -> Vec<u64> {
        match batch.column_by_name(&format!("{ROW}{side}")).map(|rows| rows.as_primitive::<UInt64Type>()) {
            Some(rows) if rows.null_count() == 0 => rows.values().to_vec(),
            Some(rows) => rows.iter().map(|row| row.unwrap_or(u64::MAX)).collect(),
            None => vec![0; batch.num_rows()],
        }
    };
    let places = || {
        result.batches.iter().enumerate().flat_map(|(index, batch)| {
            let both = numbers(batch, Side::A).into_iter().zip(numbers(batch, Side::B));
            both.enumerate().map(move |(row, numbers)| (numbers, index as u32, row as u32))
        })
    };
    if places().is_sorted() {
        return Ok(result);
    }
    let mut places: Vec<_> = places().collect();
    places.sort_unstable();
    let sources: Vec<&RecordBatch> = result.batches.iter().collect();
    let batches = places.chunks(BATCH_ROWS.max(16 * sources.len())).map(|chunk| {
        let rows: Vec<_> = chunk.iter().map(|(_, batch, row)| (*batch as usize, *row as usize)).collect();
        Ok(interleave_record_batch(&sources, &rows)?)
    });
    Ok(Batches { batches: batches.collect::<Result<_>>()?, schema: result.schema })
}

/// The user's columns without our notes, and for each the side and name that it came from, as in `Akey`.
pub fn plain(result: &Batches) -> Result<(Batches, Vec<Option<String>>)> {
    let fields = result.schema.fields();
    let kept: Vec<usize> =
        (0..fields.len()).filter(|index| !fields[*index].name().starts_with(ROW)).collect();
    let sources = kept.iter().map(|index| fields[*index].metadata().get(SOURCE).cloned()).collect();
    let untagged = kept.iter().map(|index| {
        let mut field = fields[*index].as_ref().clone();
        field.metadata_mut().retain(|key, _| !key.starts_with("timejoin."));
        field
    });
    let schema = Arc::new(Schema::new(untagged.collect::<Vec<_>>()));
    let batch = |batch: &RecordBatch| {
        Ok(RecordBatch::try_new(Arc::clone(&schema), batch.project(&kept)?.columns().to_vec())?)
    };
    Ok((Batches { batches: result.batches.iter().map(batch).collect::<Result<_>>()?, schema }, sources))
}
