//! The times of the first rows of a text, for putting files in order.
//!
//! The rows are read again when their turn comes. So nothing is told of them here, and a bad one is just passed over.

use std::sync::Arc;

use datafusion::common::Result;

use super::records::Records;
use crate::source::format::first_times::{FirstTimes, SAMPLED_ROWS, Span};
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::problem::RowProblem;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::{Next, Rows};
use crate::source::schema::report::Report;

/// `None` if the text has no row with a time.
pub(crate) fn span_in_text(
    times: &FirstTimes,
    types: &Arc<ReadSchema>,
    records: Records,
) -> Option<Span> {
    let columns = Some(times.columns_in(&types.schema)).filter(|columns| !columns.is_empty())?;
    let mut converter = Converter::new(types, &columns, SAMPLED_ROWS, &Report::default()).ok()?;
    converter.start_input(&records.header.folders);
    let mut rows = PassingOverBad(records);
    loop {
        let stop = converter.convert(&mut rows).unwrap_or(Stop::End);
        let span = converter
            .finish()
            .ok()?
            .and_then(|batch| times.span_of(&batch));
        match stop {
            _ if span.is_some() => return span,
            Stop::Full => {}
            Stop::Pending => rows.wait().ok()?,
            Stop::End => return None,
        }
    }
}

struct PassingOverBad(Records);

impl Rows for PassingOverBad {
    fn next(&mut self) -> Result<Next<'_>> {
        self.0.next()
    }

    fn wait(&mut self) -> Result<()> {
        self.0.wait()
    }

    fn reject(&mut self, _: Box<RowProblem>) -> Result<()> {
        Ok(())
    }
}
