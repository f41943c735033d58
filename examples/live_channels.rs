//! Two channels as unbounded tables, with a handler for late rows.

use std::sync::{Arc, Mutex};

use datafusion_timejoin::datafusion::arrow::{
    array::{ArrayRef, Int64Array, RecordBatch, StringArray},
    datatypes::SchemaRef,
    util::pretty::print_batches,
};
use datafusion_timejoin::datafusion::catalog::streaming::StreamingTable;

use datafusion_timejoin::datafusion::error::Result;
use datafusion_timejoin::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion_timejoin::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_timejoin::datafusion::physical_plan::streaming::PartitionStream;
use datafusion_timejoin::datafusion::prelude::*;
use datafusion_timejoin::{EventTime, LateRows, Setup};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, TryStreamExt};

#[derive(Debug)]
struct Channel(SchemaRef, Mutex<Option<mpsc::Receiver<RecordBatch>>>);

impl PartitionStream for Channel {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self
            .1
            .lock()
            .unwrap()
            .take()
            .expect("a channel is read once");
        Box::pin(RecordBatchStreamAdapter::new(
            self.0.clone(),
            batches.map(Ok),
        ))
    }
}

fn event(t: i64) -> RecordBatch {
    let (ad, t): (ArrayRef, ArrayRef) = (
        Arc::new(StringArray::from(vec!["shoes"])),
        Arc::new(Int64Array::from(vec![t])),
    );
    RecordBatch::try_from_iter([("ad", ad), ("t", t)]).expect("two columns of one row")
}

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = SessionContext::new();
    let report = |late: LateRows| {
        println!("{} in {}:", late.reason, late.side);
        Ok(print_batches(&[late.rows])?)
    };
    Setup::new().late_handler(report).install(&ctx)?;

    for (name, times) in [("views", [10, 30, 20, 50]), ("clicks", [12, 33, 31, 90])] {
        let (mut sender, receiver) = mpsc::channel(1);
        let channel = Arc::new(Channel(event(0).schema(), Mutex::new(Some(receiver))));
        let table =
            StreamingTable::try_new(event(0).schema(), vec![channel])?.with_infinite_table(true);
        ctx.register_table(name, Arc::new(table))?;
        EventTime::new("t").lateness(2).declare(&ctx, name).await?;
        tokio::spawn(async move {
            sender
                .send_all(&mut futures::stream::iter(times.map(event).map(Ok)))
                .await
        });
    }

    let pairs = ctx
        .sql("SELECT * FROM window_join(views, clicks, key => 'ad', within => 5)")
        .await?;
    let mut batches = pairs.execute_stream().await?;
    while let Some(batch) = batches.try_next().await? {
        print_batches(&[batch])?;
    }
    Ok(())
}
