//! A typed table whose zoneless timestamps are placed by the order of its rows.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};

use crate::exec::in_row_order;
use crate::source::schema::parse::clock_order::ClockOrder;
use crate::source::schema::parse::zone::{Zone, place_of};
use crate::source::table::{RowSource, Scan};

#[derive(Debug, Clone)]
pub(crate) struct PlacedInOrder {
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
        Arc::new(Schema::new(
            schema.fields().iter().map(field).collect::<Vec<_>>(),
        ))
    }

    /// `None` is the end of the rows.
    fn place(
        &self,
        batch: Option<RecordBatch>,
        schema: &SchemaRef,
        orders: &mut [ClockOrder],
    ) -> Result<Option<RecordBatch>> {
        let places = schema
            .fields()
            .iter()
            .map(|field| place_of(&self.name, field));
        let mut columns = places.zip(orders);
        let Some(batch) = batch else {
            let end = |(place, order): (String, &mut ClockOrder)| {
                order
                    .end()
                    .map_err(|problem| exec_datafusion_err!("{place}: {problem}"))
            };
            return columns.try_for_each(end).map(|()| None);
        };

        let placed = columns
            .zip(batch.columns())
            .map(|((place, order), local)| self.zone.place(local, &place, Some(order)));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(Some(RecordBatch::try_new_with_options(
            Arc::clone(schema),
            placed.collect::<Result<_>>()?,
            &options,
        )?))
    }
}

#[async_trait]
impl RowSource for PlacedInOrder {
    fn schema(&self) -> SchemaRef {
        self.placed(&self.zoneless.schema())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        columns: Vec<usize>,
        schema: SchemaRef,
    ) -> Result<Scan> {
        let input = in_row_order(
            self.zoneless
                .scan(session, Some(&columns), &[], None)
                .await?,
        )?;
        let (table, is_live) = (self.clone(), input.boundedness().is_unbounded());
        let start = move |context: Arc<TaskContext>| {
            let (table, input, schema) = (table.clone(), Arc::clone(&input), Arc::clone(&schema));
            let partitions = stream::iter(0..input.output_partitioning().partition_count());
            let batches = partitions
                .map(move |partition| input.execute(partition, Arc::clone(&context)))
                .try_flatten();

            let mut orders: Vec<_> = schema
                .fields()
                .iter()
                .map(|_| ClockOrder::default())
                .collect();
            let place = move |batch| std::future::ready(table.place(batch, &schema, &mut orders));
            batches
                .map_ok(Some)
                .chain(stream::iter([Ok(None)]))
                .try_filter_map(place)
                .boxed()
        };
        Ok(Scan {
            start: Box::new(start),
            is_live,
        })
    }
}
