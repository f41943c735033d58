//! `--late FILE`: the late and overflowed rows of both sides in one table.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::physical_plan::ExecutionPlan;

use crate::exec::{LateEventHandler, LateRows, TimeJoinExec, is_hidden};
use crate::io::write::{Destination, Format, Style, Writer};

struct Open {
    writer: Writer,
    schema: SchemaRef,
    /// The name and type in its input of each column after `side` and `reason`.
    sources: Vec<(String, DataType)>,
}

#[derive(Clone)]
pub(super) struct LateFile {
    path: String,
    format: Format,
    open: Arc<Mutex<Option<Open>>>,
}

impl LateFile {
    pub fn new(path: &str) -> Result<Self> {
        Ok(Self { path: path.to_owned(), format: Format::of_path(path)?, open: Arc::default() })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Inputs share a column where its name and type are the same.
    pub fn start(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        style: Style,
        open: impl Fn(&str) -> Result<Destination>,
    ) -> Result<()> {
        let mut fields =
            vec![Field::new("side", DataType::Utf8, false), Field::new("reason", DataType::Utf8, false)];
        let mut sources = Vec::new();
        plan.apply(|node| {
            for schema in
                node.children().into_iter().filter(|_| node.is::<TimeJoinExec>()).map(|input| input.schema())
            {
                for field in schema.fields().iter().filter(|field| !is_hidden(field.name())) {
                    let source = (field.name().clone(), field.data_type().clone());
                    if !sources.contains(&source) {
                        let mut name = source.0.clone();
                        while fields.iter().any(|taken| *taken.name() == name) {
                            name.push('_');
                        }
                        fields.push(field.as_ref().clone().with_name(name).with_nullable(true));
                        sources.push(source);
                    }
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !sources.is_empty() {
            let schema = Arc::new(Schema::new(fields));
            let writer = Writer::new(open(&self.path)?, &schema, Style { format: self.format, ..style })?;
            *self.lock() = Some(Open { writer, schema, sources });
        }
        Ok(())
    }

    pub async fn finish(&self) -> Result<()> {
        let open = self.lock().take();
        if let Some(open) = open { open.writer.finish().await } else { Ok(()) }
    }
}

impl LateEventHandler for LateFile {
    fn handle(&self, LateRows { side, reason, rows }: LateRows) -> Result<()> {
        let Some(Open { writer, schema, sources }) = &mut *self.lock() else {
            return internal_err!("late rows came while {} was not open", self.path);
        };
        let repeated = |word: String| Arc::new(StringArray::new_repeated(word, rows.num_rows())) as ArrayRef;
        let column = |(name, data_type): &(String, DataType)| {
            let found = rows.column_by_name(name).filter(|column| column.data_type() == data_type);
            found.cloned().unwrap_or_else(|| new_null_array(data_type, rows.num_rows()))
        };
        let columns = [side.to_string(), reason.to_string()]
            .map(repeated)
            .into_iter()
            .chain(sources.iter().map(column));
        writer.write(&RecordBatch::try_new(Arc::clone(schema), columns.collect())?)
    }
}
