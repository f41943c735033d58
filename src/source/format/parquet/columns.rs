//! What only the values of Parquet files can tell about a table's columns. Few tables have any such column.
//!
//! The footers give the types, but not whether a file's values fit the type that all files have in common, nor the
//! order of its categories. Only the columns in question are read here, when the table is opened.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use crate::columnar::{lacks_its_order, with_category_orders};
use crate::source::schema::widen::{file_that_differs, in_common_type, may_round};

/// One file of a table, in its own types.
pub(crate) struct OwnFile<'a> {
    pub name: &'a str,
    pub table: Arc<dyn TableProvider>,
}

impl OwnFile<'_> {
    /// `None` if it has no such column.
    async fn read(
        &self,
        is_wanted: impl Fn(&Field) -> bool,
        limit: Option<usize>,
        session: &dyn Session,
    ) -> Result<Option<SendableRecordBatchStream>> {
        let schema = self.table.schema();
        let places: Vec<_> = (0..schema.fields().len())
            .filter(|place| is_wanted(schema.field(*place)))
            .collect();
        if places.is_empty() {
            return Ok(None);
        }
        let scan = self.table.scan(session, Some(&places), &[], limit).await?;
        execute_stream(scan, session.task_ctx()).map(Some)
    }
}

/// The columns in which the type that the files have in common would round a number or cannot hold a time, each with
/// the reason. DataFusion's own cast would do the first in silence, and name no file for the second.
pub(crate) async fn unreadable_columns(
    files: &[OwnFile<'_>],
    common: &Schema,
    session: &dyn Session,
) -> Result<BTreeMap<usize, String>> {
    let mut unreadable = BTreeMap::new();
    for file in files {
        let is_doubtful = |own: &Field| {
            common.field_with_name(own.name()).is_ok_and(|common| {
                let (own, common) = (own.data_type(), common.data_type());
                may_round(own, common) || (own != common && own.is_temporal())
            })
        };
        let Some(mut batches) = file.read(is_doubtful, None, session).await? else {
            continue;
        };
        while let Some(batch) = batches.try_next().await? {
            for (own, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                let schemas = files.iter().map(|file| (file.name, file.table.schema()));
                let other = file_that_differs(schemas, own.name(), own.data_type());
                let place = common.index_of(own.name())?;
                if let Err(refusal) = in_common_type(values, common.field(place), file.name, other)
                {
                    unreadable
                        .entry(place)
                        .or_insert(refusal.message().into_owned());
                }
            }
        }
    }
    Ok(unreadable)
}

/// The schema with the order of its ordered categories. A batch keeps the order of a dictionary only within one
/// row group, so each of `first_groups` holds just that.
pub(crate) async fn with_orders(
    first_groups: &[OwnFile<'_>],
    schema: &Schema,
    session: &dyn Session,
) -> Result<Schema> {
    let mut firsts: Vec<RecordBatch> = Vec::new();
    for file in first_groups {
        if let Some(mut batches) = file.read(lacks_its_order, Some(1), session).await? {
            firsts.extend(batches.try_next().await?);
        }
    }
    Ok(with_category_orders(schema, &firsts))
}
