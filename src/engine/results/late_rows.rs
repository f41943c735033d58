//! Where late and overflowed rows go.
//!
//! A join always counts such rows. With a [`LateEventHandler`] it also hands them over whole, so that the user can keep
//! them. The command's file of late rows is one such handler.

use std::fmt;

use arrow::array::RecordBatch;
use datafusion::common::Result;

use super::gather::{Gather, Selection};
use crate::engine::inputs::layout::WholeRows;
use crate::spec::{Side, Status};

/// Rows of one input that came late, or that `max_buffer_per_side` pushed out.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LateRows {
    /// The input that they came from.
    pub side: Side,
    /// [`Status::Late`] or [`Status::Overflow`]. A row that overflows may have been in a pair before.
    pub reason: Status,
    /// The rows, with every column of their input.
    pub rows: RecordBatch,
}

/// Receives late and overflowed rows. The join waits for it, and an error fails the query.
///
/// Any closure of the right shape is one:
///
/// ```
/// use datafusion_timejoin::datafusion::prelude::SessionContext;
/// use datafusion_timejoin::{LateRows, Setup};
///
/// let ctx = SessionContext::new();
/// let report = |late: LateRows| {
///     eprintln!("{} {} rows in {}", late.rows.num_rows(), late.reason, late.side);
///     Ok(())
/// };
/// Setup::new().late_handler(report).install(&ctx)?;
/// # Ok::<(), datafusion_timejoin::datafusion::error::DataFusionError>(())
/// ```
pub trait LateEventHandler: Send + Sync + 'static {
    /// Takes one batch of rows.
    ///
    /// # Errors
    ///
    /// If it cannot keep them. The query then fails with that error, so that no row is lost in silence.
    fn handle(&self, late: LateRows) -> Result<()>;
}

impl<F: Fn(LateRows) -> Result<()> + Send + Sync + 'static> LateEventHandler for F {
    fn handle(&self, late: LateRows) -> Result<()> {
        self(late)
    }
}

impl fmt::Debug for dyn LateEventHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LateEventHandler")
    }
}

/// Late or overflowed rows that are not yet copied.
pub(crate) struct SetAside {
    pub(crate) side: Side,
    pub(crate) reason: Status,
    pub(crate) selection: Selection,
}

impl SetAside {
    pub fn hand_to(self, handler: &dyn LateEventHandler) -> Result<()> {
        let Self {
            side,
            reason,
            selection,
        } = self;
        let Some(WholeRows { schema, columns }) = &selection.layouts[side].whole_rows else {
            return Ok(());
        };
        let whole = |rows: &Gather| {
            rows.batch(
                schema,
                columns.iter().map(|index| rows.input_column(side, *index)),
            )
        };
        selection
            .gather(whole)?
            .into_iter()
            .try_for_each(|rows| handler.handle(LateRows { side, reason, rows }))
    }
}
