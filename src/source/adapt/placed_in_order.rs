//! A typed table whose zoneless timestamps are placed by the order of its rows, for `clock_change` in-order.
//!
//! Which pass through a repeated hour a row belongs to depends on the rows before it. So unlike the other ways of
//! placing a time, this cannot be an expression: it reads the table as one stream.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};

use crate::columnar::{batch_of, retyped};
use crate::source::error::ReadError;
use crate::source::schema::parse::clock_order::ClockOrder;
use crate::source::schema::parse::zone::{Zone, place_of};
use crate::source::table::{InRowOrder, Scan, Source};

#[derive(Debug)]
pub(crate) struct PlacedInOrder {
    pub name: String,
    pub zoneless: Arc<dyn TableProvider>,
    pub zone: Zone,
}

#[async_trait]
impl Source for PlacedInOrder {
    fn schema(&self) -> SchemaRef {
        Arc::new(retyped(&self.zoneless.schema(), |own| {
            self.zone.type_for(own).unwrap_or(own.clone())
        }))
    }

    fn description(&self) -> String {
        format!("times placed in {}", self.zone.name)
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let input = InRowOrder::of(&*self.zoneless, scan.session, &scan.columns).await?;
        let schema = Arc::clone(&scan.schema);
        scan.stream(input.is_live(), move |context| {
            let (table, schema) = (Arc::clone(&self), Arc::clone(&schema));
            let mut batches = input.read(context);
            let placed = async_try_stream(move |mut emitter| async move {
                let clock =
                    |field: &FieldRef| (place_of(&table.name, field), ClockOrder::default());
                let mut clocks: Vec<_> = schema.fields().iter().map(clock).collect();
                while let Some(batch) = batches.try_next().await? {
                    let columns = clocks.iter_mut().zip(batch.columns());
                    let columns = columns
                        .map(|((place, clock), local)| table.zone.place(local, place, Some(clock)));
                    let placed = batch_of(&schema, columns, batch.num_rows())?;
                    emitter.emit(placed).await;
                }
                for (place, mut clock) in clocks {
                    clock
                        .end()
                        .map_err(|problem| ReadError::Clock(place, problem))?;
                }
                Ok(())
            });
            placed.boxed()
        })
    }
}
