//! `count(*)`.
//!
//! The rule counts each window's rows anyway, for the statuses. So if this is all that a join asks for, no row of B is
//! gathered and no summary is kept.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion::common::Result;

use super::aggregate::{Aggregate, Wanted};
use super::arguments::RowsOfB;
use crate::joiner::{Reads, WindowRows};

pub(super) struct Sizes;

impl<W: WindowRows> Aggregate<W> for Sizes {
    fn values(&mut self, wanted: &Wanted, windows: &W, _: RowsOfB) -> Result<ArrayRef> {
        let sizes = wanted.sizes(windows).map(|size| size as i64);
        Ok(Arc::new(Int64Array::from_iter_values(sizes)))
    }

    fn reads(&self) -> Reads {
        Reads::default()
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
