//! How many bytes each row takes once it is copied, so that batches can be cut by size.
//!
//! A limit on rows alone does not bound memory, since one row can hold megabytes of text. The sizes are an upper
//! estimate, and are listed row by row only where some row is wide.

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::datatypes::DataType;

use crate::columnar::footprint::footprint;

/// Up to this width, the widest row may stand for all.
const NARROW: usize = 1 << 10;
const VIEW: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct RowSizes {
    pub widest: usize,
    /// Empty if every row is narrow.
    each: Vec<u32>,
}

impl RowSizes {
    pub fn of(columns: &[ArrayRef]) -> Self {
        let bound = columns.iter().map(|column| widest(column)).sum();
        if bound <= NARROW {
            return Self {
                widest: bound,
                each: Vec::new(),
            };
        }
        let sizes = summed(columns, columns[0].len());
        let each = sizes
            .iter()
            .map(|size| u32::try_from(*size).unwrap_or(u32::MAX))
            .collect();
        Self {
            widest: sizes.into_iter().max().unwrap_or(0),
            each,
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> usize {
        self.each
            .get(row)
            .map_or(self.widest, |size| *size as usize)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.each.as_slice())
    }
}

/// How many of the sizes fit in `bytes`, and at least one.
pub(crate) fn count_fitting(sizes: impl Iterator<Item = usize>, bytes: usize) -> usize {
    let totals = sizes.scan(0, |total, size| {
        *total += size;
        Some(*total)
    });
    totals.take_while(|total| *total <= bytes).count().max(1)
}

/// Slices of at most `rows` rows and `bytes` bytes, unless a single row is larger.
pub(crate) fn slices(
    batch: RecordBatch,
    rows: usize,
    bytes: usize,
) -> impl Iterator<Item = RecordBatch> {
    let (sizes, mut start) = (RowSizes::of(batch.columns()), 0);
    std::iter::from_fn(move || {
        let mut count = Some(rows.min(batch.num_rows() - start)).filter(|count| *count > 0)?;
        if count.saturating_mul(sizes.widest) > bytes {
            count = count_fitting((start..start + count).map(|row| sizes.get(row)), bytes);
        }
        start += count;
        Some(batch.slice(start - count, count))
    })
}

fn widest(array: &dyn Array) -> usize {
    fn longest<O: OffsetSizeTrait>(offsets: &[O]) -> usize {
        size_of::<O>()
            + offsets
                .windows(2)
                .map(|ends| ends[1] - ends[0])
                .fold(O::zero(), O::max)
                .as_usize()
    }
    match array.data_type() {
        DataType::Utf8View if array.as_string_view().data_buffers().is_empty() => VIEW,
        DataType::Utf8View => VIEW + array.as_string_view().lengths().fold(0, u32::max) as usize,
        DataType::Utf8 => longest(array.as_string::<i32>().offsets()),
        DataType::LargeUtf8 => longest(array.as_string::<i64>().offsets()),
        other => other
            .primitive_width()
            .unwrap_or_else(|| sizes(array).into_iter().max().unwrap_or(0)),
    }
}

fn summed(columns: &[ArrayRef], rows: usize) -> Vec<usize> {
    let mut totals = vec![0; rows];
    for column in columns {
        totals
            .iter_mut()
            .zip(sizes(column))
            .for_each(|(total, size)| *total += size);
    }
    totals
}

fn sizes(array: &dyn Array) -> Vec<usize> {
    fn lengths<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<usize> {
        offsets
            .windows(2)
            .map(|ends| size_of::<O>() + (ends[1] - ends[0]).as_usize())
            .collect()
    }
    fn listed<O: OffsetSizeTrait>(offsets: &[O], items: &dyn Array) -> Vec<usize> {
        let (first, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        let items = sizes(&items.slice(first, end - first));
        let size = |ends: &[O]| {
            items[ends[0].as_usize() - first..ends[1].as_usize() - first]
                .iter()
                .sum::<usize>()
        };
        offsets
            .windows(2)
            .map(|ends| size_of::<O>() + size(ends))
            .collect()
    }
    let rows = array.len();
    match array.data_type() {
        DataType::Utf8View => array
            .as_string_view()
            .lengths()
            .map(|len| VIEW + len as usize)
            .collect(),
        DataType::BinaryView => array
            .as_binary_view()
            .lengths()
            .map(|len| VIEW + len as usize)
            .collect(),
        DataType::Utf8 => lengths(array.as_string::<i32>().offsets()),
        DataType::LargeUtf8 => lengths(array.as_string::<i64>().offsets()),
        DataType::Binary => lengths(array.as_binary::<i32>().offsets()),
        DataType::LargeBinary => lengths(array.as_binary::<i64>().offsets()),
        DataType::Struct(_) => summed(array.as_struct().columns(), rows),
        DataType::List(_) => listed(
            array.as_list::<i32>().offsets(),
            array.as_list::<i32>().values(),
        ),
        DataType::LargeList(_) => listed(
            array.as_list::<i64>().offsets(),
            array.as_list::<i64>().values(),
        ),
        DataType::Map(..) => listed(array.as_map().offsets(), array.as_map().entries()),
        DataType::FixedSizeList(_, length @ 1..) => {
            let items = sizes(array.as_fixed_size_list().values());
            items
                .chunks(*length as usize)
                .map(|items| items.iter().sum())
                .collect()
        }
        DataType::Null | DataType::Boolean => vec![1; rows],
        other => {
            let average = || footprint(&[array.slice(0, rows)]).div_ceil(rows.max(1));
            vec![other.primitive_width().unwrap_or_else(average); rows]
        }
    }
}
