//! `newest_first`: a table in the reverse of its row order.
//!
//! Each batch is reversed and written to a temporary file, from which they are read back last to first. So
//! memory holds one batch, however long the table is.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};
use datafusion::execution::async_try_stream;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use tempfile::TempPath;

use crate::columnar::{Waste, compacted_batch};
use crate::exec::off_runtime;
use crate::source::store::scratch::Scratch;
use crate::source::table::{InRowOrder, Scan, Source};

#[derive(Debug)]
pub(crate) struct Reversed {
    pub name: String,
    pub table: Arc<dyn TableProvider>,
}

/// Batches on disk, each a stream of its own, since their dictionaries may differ.
struct Stack {
    file: Scratch,
    path: TempPath,
    starts: Vec<u64>,
    end: u64,
}

impl Stack {
    fn new() -> Result<Self> {
        let (file, path) = Scratch::create()?;
        Ok(Self {
            file,
            path,
            starts: Vec::new(),
            end: 0,
        })
    }

    fn push_reversed(mut self, batch: &RecordBatch) -> Result<Self> {
        let backwards = UInt32Array::from_iter_values((0..batch.num_rows() as u32).rev());
        let reversed = match batch.num_columns() {
            0 => batch.clone(),
            _ => compacted_batch(&take_record_batch(batch, &backwards)?, Waste::Little)?,
        };
        let mut stream = StreamWriter::try_new(Vec::new(), reversed.schema_ref())?;
        stream.write(&reversed)?;
        let bytes = stream.into_inner()?;
        self.file.write_all(&bytes)?;
        self.starts.push(self.end);
        self.end += bytes.len() as u64;
        Ok(self)
    }

    fn pop(mut self) -> Result<Option<(RecordBatch, Self)>> {
        let Some(start) = self.starts.pop() else {
            return Ok(None);
        };
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(start))?;
        let batch = StreamReader::try_new(BufReader::new(file), None)?
            .next()
            .transpose()?;
        Ok(batch.map(|batch| (batch, self)))
    }
}

#[async_trait]
impl Source for Reversed {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn description(&self) -> String {
        "the rows from last to first".to_owned()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let input = InRowOrder::of(&*self.table, scan.session, &scan.columns).await?;
        if input.is_live() {
            let name = &self.name;
            return plan_err!(
                "`newest_first` needs the last row of {name}, which is live: give it no `sorted` or `lateness`"
            );
        }
        scan.stream(false, move |context| {
            let mut batches = input.read(context);
            let reversed = async_try_stream(move |mut emitter| async move {
                let mut stack = off_runtime(Stack::new).await?;
                while let Some(batch) = batches.try_next().await? {
                    stack = off_runtime(move || stack.push_reversed(&batch)).await?;
                }
                while let Some((batch, rest)) = off_runtime(move || stack.pop()).await? {
                    stack = rest;
                    emitter.emit(batch).await;
                }
                Ok(())
            });
            reversed.boxed()
        })
    }
}
