//! `count(*)` over windows that do not slide.
//!
//! The rule counts each window's rows anyway, for the statuses. So if this is all that a join asks for, no row of B is
//! gathered and no summary is kept.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion::common::Result;

use crate::engine::aggregates::aggregate::Aggregate;
use crate::engine::aggregates::arguments::RowsOfB;
use crate::joiner::{RangeWindows, Rounds};

pub(in crate::engine::aggregates) struct Sizes;

impl Aggregate<RangeWindows> for Sizes {
    fn values(
        &mut self,
        decided: Range<usize>,
        windows: &RangeWindows,
        _: RowsOfB,
    ) -> Result<ArrayRef> {
        let sizes = decided.map(|window| windows.size_of(window) as i64);
        Ok(Arc::new(Int64Array::from_iter_values(sizes)))
    }

    fn keeps_summaries(&self) -> bool {
        false
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
