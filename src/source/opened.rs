//! A table that has been opened, and what there is to say about how it is read.
//!
//! This is what Rust users hold. A job also asks it for its position, to put into a checkpoint.

use std::sync::Arc;

use arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, SchemaError};

use super::position::Position;
use super::position::Progress;
use super::schema::guess::Guess;
use super::schema::report::Report;
use super::schema::saved_types::SavedTypes;
use super::table::Source;
use crate::definition::UnknownColumn;
use crate::error::lock;
use crate::error::{Overflow, find};

/// A table as [`open_table`](crate::open_table) gives it, together with what was guessed about it.
///
/// ```
/// use datafusion_timejoin::datafusion::prelude::*;
/// use datafusion_timejoin::{OpenedTable, ReadOptions};
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// let opened = OpenedTable::open(&ctx, "data/flights/jfk.csv", &ReadOptions::new()).await?;
/// ctx.register_table("jfk", opened.table())?;
/// assert!(opened.guesses().is_empty());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct OpenedTable {
    pub(super) table: Arc<dyn TableProvider>,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) report: Report,
    /// The position of a checkpoint's input that is whole, which never moves.
    pub(super) whole: Option<Position>,
}

impl OpenedTable {
    /// The table, to register or to read.
    pub fn table(&self) -> Arc<dyn TableProvider> {
        Arc::clone(&self.table)
    }

    /// The guesses so far. Those about a join's keys, and about a live input, are made as a query runs.
    pub fn guesses(&self) -> Vec<Guess> {
        self.report.guesses()
    }

    /// How many rows [`bad_rows`](crate::ReadOptions::bad_rows) has set aside so far. They reach no query.
    pub fn bad_rows(&self) -> usize {
        self.report.counts().bad_rows
    }

    /// Where it stands once each partition has given so many rows to this plan. `None` for a pipe, and for whole files
    /// without a checkpoint.
    pub(crate) fn progress(&self, rows: &[u64]) -> Option<Progress> {
        let Some(position) = self.whole.clone() else {
            return self.source.progress(rows);
        };
        // It was read through when it was opened.
        let set_aside = vec![std::mem::take(&mut *lock(&self.report.set_aside))];
        Some(Progress {
            position,
            set_aside,
        })
    }

    /// Where it stands before it has given a row.
    pub(crate) fn first_position(&self) -> Option<Position> {
        self.whole
            .clone()
            .or_else(|| Some(self.source.progress(&[0])?.position))
    }

    /// The types that it has asked for, if it has stopped for that.
    pub(crate) fn take_wider_types(&self) -> Option<SavedTypes> {
        self.source
            .can_change_types()
            .then(|| self.report.take_proposal())
            .flatten()
    }

    /// How the reading of this table may have led to a query's error, and the option that changes it.
    pub(crate) fn explain(&self, error: &DataFusionError) -> Option<String> {
        let header = &self.source.read_schema()?.header;
        let cause = if self.lacks_column(error) {
            format!(
                "{}; if the header is on another line, give `skip_lines`",
                header.line_in_words()?
            )
        } else if self.has_too_long_decimals(error) {
            "its numbers are read as exact decimals; to compute with floats, give `floats`"
                .to_owned()
        } else {
            return None;
        };
        Some(format!("{}: {cause}", header.input))
    }

    fn has_too_long_decimals(&self, error: &DataFusionError) -> bool {
        let is_arrows = matches!(error.find_root(), DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::ArithmeticOverflow(_)));
        let schema = self.table.schema();
        let has_decimals = schema
            .fields()
            .iter()
            .any(|field| field.data_type().is_decimal());
        has_decimals && (is_arrows || find::<Overflow>(error).is_some())
    }

    /// Whether the error is about an unknown column, and lists the columns of this table.
    fn lacks_column(&self, error: &DataFusionError) -> bool {
        let schema = self.table.schema();
        let Some(first) = schema.fields().first().map(|field| field.name()) else {
            return false;
        };
        match error.find_root() {
            DataFusionError::SchemaError(error, _) => {
                matches!(&**error, SchemaError::FieldNotFound { valid_fields, .. }
                    if valid_fields.iter().any(|column| column.name == *first))
            }
            _ => find::<UnknownColumn>(error)
                .is_some_and(|unknown| unknown.known.first() == Some(first)),
        }
    }
}
