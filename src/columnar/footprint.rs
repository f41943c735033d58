//! How much memory a stretch of rows stands for.
//!
//! The queues, the sorter and the row store all count their rows with this, so that the same rows weigh the same at
//! every stage of a join.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

/// What an array costs before it holds anything.
const ARRAY_OVERHEAD: usize = 128;

/// The bytes that these rows use. Arrow's own figure counts whole buffers, which slices and string
/// views share, and so can be a hundred times too high.
pub(crate) fn footprint(columns: &[ArrayRef]) -> usize {
    columns
        .iter()
        .map(|column| ARRAY_OVERHEAD + used_bytes(column))
        .sum()
}

fn used_bytes(array: &dyn Array) -> usize {
    let rows = array.len();
    let listed = |values: &ArrayRef, from: usize, to: usize| {
        8 * rows + used_bytes(&values.slice(from, to - from))
    };
    match array.data_type() {
        // Small buffers, such as a dictionary page, are not worth a look at every view.
        DataType::Utf8View
            if let all = array
                .as_string_view()
                .data_buffers()
                .iter()
                .map(|buffer| buffer.len())
                .sum::<usize>()
                && all <= 8 * rows =>
        {
            16 * rows + all
        }
        DataType::Utf8View => 16 * rows + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => 16 * rows + array.as_binary_view().total_buffer_bytes_used(),
        DataType::Struct(_) => footprint(array.as_struct().columns()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            listed(
                list.values(),
                list.offsets()[0] as usize,
                list.offsets()[rows] as usize,
            )
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            listed(
                list.values(),
                list.offsets()[0] as usize,
                list.offsets()[rows] as usize,
            )
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            used_bytes(dictionary.keys()) + used_bytes(&values.slice(0, values.len().min(rows)))
        }
        other => match other.primitive_width() {
            Some(width) => width * rows,
            None => array
                .to_data()
                .get_slice_memory_size()
                .unwrap_or_else(|_| array.get_buffer_memory_size()),
        },
    }
}
