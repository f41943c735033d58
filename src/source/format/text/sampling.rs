//! The times of the first rows of a text, for putting files in order.
//!
//! The rows are read again when their turn comes. So nothing is told of them here, and a bad one is just passed over.

use std::sync::Arc;

use datafusion::common::Result;

use super::records::Records;
use crate::source::format::first_times::{FirstTimes, SAMPLED_ROWS, Span};
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::infer::inference::Inference;
use crate::source::schema::problem::RowProblem;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::Record;
use crate::source::schema::record::{Next, Rows};
use crate::source::schema::report::Report;
use crate::source::schema::saved_types::SavedTypes;

/// `None` if the text has no row with a time.
pub(crate) fn span_in_text(
    times: &FirstTimes,
    types: &Arc<ReadSchema>,
    records: Records,
) -> Option<Span> {
    let (mut types, mut rows, report) = (
        Arc::clone(types),
        PassingOverBad(records),
        Report::default(),
    );
    loop {
        let columns =
            Some(times.columns_in(&types.schema)).filter(|columns| !columns.is_empty())?;
        let mut converter = Converter::new(&types, &columns, SAMPLED_ROWS, &report).ok()?;
        converter.ignores_other_fields = true;
        converter.start_input(&rows.0.header);
        let stop = converter.convert(&mut rows).unwrap_or(Stop::End);
        let span = converter
            .finish()
            .ok()?
            .and_then(|batch| times.span_of(&batch));
        match (stop, report.take_proposal()) {
            _ if span.is_some() => return span,
            (Stop::Full, _) => {}
            (Stop::Pending, _) => rows.wait().ok()?,
            (_, Some(SavedTypes::Text(wider))) => {
                types = Inference::schema_for(&types.table, &types.types, &wider).ok()?
            }
            _ => return None,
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

    fn look_ahead(&mut self, see: &mut dyn FnMut(&Record)) {
        self.0.look_ahead(see);
    }
}
