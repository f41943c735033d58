//! String views point into the buffers they came from, and a few rows can keep many of those alive.
//!
//! So rows that are kept for long are copied to buffers of their own. Copying takes time, and [`Waste`] lets each
//! caller say how much unused memory it would rather put up with.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, GenericByteViewArray, RecordBatch, make_array,
};
use arrow::datatypes::{ByteViewType, DataType};
use datafusion::common::Result;

/// How much of its buffers an array may leave unused.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Waste {
    None,
    /// For rows that are kept for long: as much again as they use.
    Little,
    /// For rows that may soon be gone: neighbouring batches share a page, and copying them all would cost time.
    Much,
}

impl Waste {
    fn is_exceeded<T: ByteViewType>(self, array: &GenericByteViewArray<T>) -> bool {
        let held: usize = array.data_buffers().iter().map(|buffer| buffer.len()).sum();
        match self {
            Self::None => true,
            Self::Little => held > 0 && held > 2 * array.total_buffer_bytes_used(),
            Self::Much => held > 16 * array.len() && held > 16 * array.total_buffer_bytes_used(),
        }
    }
}

/// The same values, copied to buffers of their own where more is wasted than allowed.
pub(crate) fn compacted(array: &ArrayRef, allowed: Waste) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View if allowed.is_exceeded(array.as_string_view()) => {
            Arc::new(array.as_string_view().gc())
        }
        DataType::BinaryView if allowed.is_exceeded(array.as_binary_view()) => {
            Arc::new(array.as_binary_view().gc())
        }
        nested if nested.is_nested() && has_views(&array.to_data()) => {
            let data = array.to_data();
            let child =
                |child: &ArrayData| Ok(compacted(&make_array(child.clone()), allowed)?.to_data());
            let children = data.child_data().iter().map(child).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => Arc::clone(array),
    })
}

pub(crate) fn compacted_batch(batch: &RecordBatch, allowed: Waste) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .map(|column| compacted(column, allowed));
    Ok(RecordBatch::try_new(
        batch.schema(),
        columns.collect::<Result<_>>()?,
    )?)
}

fn has_views(data: &ArrayData) -> bool {
    matches!(data.data_type(), DataType::Utf8View | DataType::BinaryView)
        || data.child_data().iter().any(has_views)
}
