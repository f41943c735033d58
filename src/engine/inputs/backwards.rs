//! Notices when B of a temporal join has its newest row first.
//!
//! Among versions of equal time the join takes the last row. In a bank statement that runs backwards, that is the
//! day's opening balance, where the closing one was meant. Nothing in the rows says so, and so it is only told.

use std::collections::HashSet;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::row::{RowConverter, SortField};
use datafusion::common::Result;

use super::exclusion::CAN_MATCH;
use super::layout::{ColumnRole, Layout};
use crate::columnar::int_values;

/// Rows in no order rise as often as they fall, and are given up on after a few of them.
const SPARE_RISES: usize = 64;

#[derive(Default)]
pub(crate) struct Backwards {
    falls: usize,
    rises: usize,
    last: Option<i64>,
    /// Those of the rows at the last time.
    keys: HashSet<Box<[u8]>>,
    has_tie: bool,
}

impl Backwards {
    fn has_given_up(&self) -> bool {
        self.rises > SPARE_RISES + self.falls / 2
    }

    /// Takes prepared rows, in row order.
    pub fn see(&mut self, rows: &RecordBatch, layout: &Layout) -> Result<()> {
        if self.has_given_up() {
            return Ok(());
        }
        let is_key = |(role, _): &(&ColumnRole, &ArrayRef)| matches!(role, ColumnRole::Key(_));
        let keys: Vec<_> = layout
            .roles
            .iter()
            .zip(rows.columns())
            .filter(is_key)
            .map(|(_, key)| key.clone())
            .collect();
        let converter = RowConverter::new(
            keys.iter()
                .map(|key| SortField::new(key.data_type().clone()))
                .collect(),
        )?;
        let encoded = (!self.has_tie && !keys.is_empty())
            .then(|| converter.convert_columns(&keys))
            .transpose()?;

        let times = int_values(rows, layout.sort.order)
            .iter()
            .zip(layout.exclusions(rows));
        for (row, (&time, _)) in times
            .enumerate()
            .filter(|(_, (_, exclusion))| **exclusion == CAN_MATCH)
        {
            if let Some(last) = self.last.replace(time).filter(|last| *last != time) {
                *(if time < last {
                    &mut self.falls
                } else {
                    &mut self.rises
                }) += 1;
                self.keys.clear();
            }
            if !self.has_tie {
                let key = encoded
                    .as_ref()
                    .map_or(&[][..], |keys| keys.row(row).data());
                self.has_tie = !self.keys.insert(key.into());
            }
        }
        Ok(())
    }

    /// Whether the rows run backwards in time, and some key has equal times.
    pub fn has_doubtful_ties(&self) -> bool {
        self.has_tie && !self.has_given_up() && self.falls > 2 * self.rises
    }
}
