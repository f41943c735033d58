//! A table, and what there is to say about how it is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, SchemaError};

use super::pipe::shared::Tally;
use super::schema::guess::{Guess, Guesses};
use crate::definition::UnknownColumn;
use crate::error::{Overflow, find};
use crate::spec::{in_backticks, with_options};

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
    pub(crate) table: Arc<dyn TableProvider>,
    /// How it is read, in a few words.
    pub(crate) description: String,
    pub(crate) guesses: Guesses,
    /// For text.
    pub(crate) basis: Option<TextBasis>,
    /// Messages set aside because they could not be read.
    pub(crate) skipped: Option<Arc<AtomicUsize>>,
    /// For a live pipe.
    pub(crate) tally: Option<Arc<Tally>>,
}

/// What the columns of text rest on. It is worth saying only when a query fails.
#[derive(Debug, Clone)]
pub(crate) struct TextBasis {
    pub file: String,
    /// Where the names come from, if a line was searched for them.
    pub header: Option<String>,
}

impl OpenedTable {
    pub(crate) fn of(table: impl TableProvider + 'static, description: impl Into<String>) -> Self {
        Self {
            table: Arc::new(table),
            description: description.into(),
            guesses: Guesses::default(),
            basis: None,
            skipped: None,
            tally: None,
        }
    }

    /// The table, to register or to read.
    pub fn table(&self) -> Arc<dyn TableProvider> {
        Arc::clone(&self.table)
    }

    /// The guesses so far. Those about a join's keys, and about a live input, are made as a query runs.
    pub fn guesses(&self) -> Vec<Guess> {
        self.guesses.list()
    }

    /// How many rows [`bad_rows`](crate::ReadOptions::bad_rows) has set aside so far. They reach no query.
    pub fn bad_rows(&self) -> usize {
        self.guesses.bad_rows().load(Ordering::Relaxed)
    }

    /// How the reading of this table may have led to a query's error, and the option that changes it.
    #[doc(hidden)]
    pub fn explain(&self, error: &DataFusionError) -> Option<String> {
        self.explain_spelled(error, in_backticks)
    }

    pub(crate) fn explain_spelled(
        &self,
        error: &DataFusionError,
        spell: impl Fn(&str) -> String,
    ) -> Option<String> {
        let TextBasis { file, header } = self.basis.as_ref()?;
        let (finding, advice) = match () {
            _ if self.lacks_column(error) => (
                header.as_deref()?,
                "if the header is on another line, give `skip_lines`",
            ),
            _ if self.has_too_long_decimals(error) => (
                "its numbers are read as exact decimals",
                "to compute with floats, give `floats`",
            ),
            _ => return None,
        };
        Some(format!(
            "{file}: {finding}; {}",
            with_options(advice, spell)
        ))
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
