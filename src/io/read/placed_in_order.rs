//! A typed table whose zoneless timestamps are placed by the order of its rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};

use super::clock_order::ClockOrder;
use super::zone::{Zone, place_of};
use crate::exec::in_row_order;

#[derive(Debug, Clone)]
pub(super) struct PlacedInOrder {
    pub name: String,
    pub zoneless: Arc<dyn TableProvider>,
    pub zone: Zone,
}

impl PlacedInOrder {
    fn placed(&self, schema: &Schema) -> SchemaRef {
        let field = |field: &FieldRef| match self.zone.type_for(field.data_type()) {
            Some(zoned) => Arc::new(field.as_ref().clone().with_data_type(zoned)),
            None => Arc::clone(field),
        };
        Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()))
    }
}

#[async_trait]
impl TableProvider for PlacedInOrder {
    fn schema(&self) -> SchemaRef {
        self.placed(&self.zoneless.schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input = in_row_order(self.zoneless.scan(session, projection, &[], None).await?)?;
        let (schema, is_live) = (self.placed(&input.schema()), input.boundedness().is_unbounded());
        let scan = Scan { table: self.clone(), input, schema: Arc::clone(&schema) };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, [], is_live, limit)?))
    }
}

#[derive(Clone)]
struct Scan {
    table: PlacedInOrder,
    input: Arc<dyn ExecutionPlan>,
    schema: SchemaRef,
}

impl Scan {
    /// `None` is the end of the rows.
    fn place(&self, batch: Option<RecordBatch>, orders: &mut [ClockOrder]) -> Result<Option<RecordBatch>> {
        let places = self.schema.fields().iter().map(|field| place_of(&self.table.name, field));
        let mut columns = places.zip(orders);
        let Some(batch) = batch else {
            let end = |(place, order): (String, &mut ClockOrder)| {
                order.end().map_err(|problem| exec_datafusion_err!("{place}: {problem}"))
            };
            return columns.try_for_each(end).map(|()| None);
        };
        let placed = columns
            .zip(batch.columns())
            .map(|((place, order), local)| self.table.zone.place(local, &place, Some(order)));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(Some(RecordBatch::try_new_with_options(
            Arc::clone(&self.schema),
            placed.collect::<Result<_>>()?,
            &options,
        )?))
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scan")
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (scan, input) = (self.clone(), Arc::clone(&self.input));
        let partitions = stream::iter(0..input.output_partitioning().partition_count());
        let batches =
            partitions.map(move |partition| input.execute(partition, Arc::clone(&context))).try_flatten();

        let mut orders: Vec<_> = self.schema.fields().iter().map(|_| ClockOrder::default()).collect();
        let placed = batches.map_ok(Some).chain(stream::iter([Ok(None)]));
        let placed = placed.try_filter_map(move |batch| std::future::ready(scan.place(batch, &mut orders)));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), placed))
    }
}
