//! Why a row cannot match. Such a row stays in the sequence, which gives it a fixed place in the output.
//!
//! The reason is a column of one byte for each row, which preparation adds. The engine later gives such a row the
//! status `invalid` or `late`, and the rule never tries to pair it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt8Array};
use arrow::datatypes::UInt8Type;
use datafusion::common::Result;

use super::layout::{ColumnRole, Layout};

pub(crate) const CAN_MATCH: u8 = 0;
pub(crate) const LACKS_TIME: u8 = 1;
/// It has a time, but it lacks its key or ends before it starts.
pub(crate) const IS_INVALID: u8 = 2;
pub(crate) const IS_LATE: u8 = 3;

/// An invalid row stays invalid.
pub(crate) fn mark_late(exclusion: &mut u8) {
    if *exclusion == CAN_MATCH {
        *exclusion = IS_LATE;
    }
}

impl Layout {
    pub(crate) fn exclusions<'a>(&self, rows: &'a RecordBatch) -> &'a [u8] {
        rows.column(self.place(ColumnRole::Exclusion))
            .as_primitive::<UInt8Type>()
            .values()
    }

    pub fn any_can_match(&self, rows: &RecordBatch) -> bool {
        self.exclusions(rows).contains(&CAN_MATCH)
    }

    pub fn all_can_match(&self, rows: &RecordBatch) -> bool {
        self.exclusions(rows).iter().all(|own| *own == CAN_MATCH)
    }

    /// The rows, with the first `count` of them late.
    pub fn with_late_start(&self, rows: RecordBatch, count: usize) -> Result<RecordBatch> {
        let mut exclusions = self.exclusions(&rows).to_vec();
        exclusions[..count].iter_mut().for_each(mark_late);

        let (schema, mut columns, _) = rows.into_parts();
        columns[self.place(ColumnRole::Exclusion)] = Arc::new(UInt8Array::from(exclusions));
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}
