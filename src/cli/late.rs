//! `--late FILE`: the late and overflowed rows of every input in one table.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use datafusion::physical_plan::ExecutionPlan;

use crate::definition::is_hidden;
use crate::engine::{LateEventHandler, LateRows};
use crate::exec::TimeJoinExec;
use crate::sink::destination::{Destination, Finished};
use crate::sink::format::style::{Format, Style};
use crate::sink::format::writer::Writer;

/// A column's name and type in its input.
type Source = (String, DataType);
type WriteRows = Box<dyn Fn(&RecordBatch) -> Result<()> + Send>;

enum Sink {
    Own(Box<Writer>),
    /// To the output that a checkpoint keeps.
    Diverted(WriteRows),
}

struct Open {
    sink: Sink,
    schema: SchemaRef,
    places: HashMap<Source, usize>,
    /// Whether it can be begun again with other columns.
    is_temporary: bool,
}

#[derive(Clone)]
pub(super) struct LateFile {
    pub path: String,
    pub format: Format,
    open: Arc<Mutex<Option<Open>>>,
}

fn source_of(field: &Field) -> Source {
    (field.name().clone(), field.data_type().clone())
}

/// Inputs share a column where its name and type are the same.
fn columns_for(plan: &Arc<dyn ExecutionPlan>) -> (SchemaRef, HashMap<Source, usize>) {
    let mut fields = ["side", "reason"]
        .map(|name| Field::new(name, DataType::Utf8, false))
        .to_vec();
    let mut names: HashSet<String> = fields.iter().map(|field| field.name().clone()).collect();
    let mut places = HashMap::new();
    for schema in TimeJoinExec::all(plan)
        .iter()
        .rev()
        .flat_map(|join| join.children())
        .map(|input| input.schema())
    {
        for field in schema
            .fields()
            .iter()
            .filter(|field| !is_hidden(field.name()))
        {
            places.entry(source_of(field)).or_insert_with(|| {
                let mut name = field.name().clone();
                while !names.insert(name.clone()) {
                    name.push('_');
                }
                fields.push(field.as_ref().clone().with_name(name).with_nullable(true));
                fields.len() - 1
            });
        }
    }

    (Arc::new(Schema::new(fields)), places)
}

impl LateFile {
    pub fn new(path: &str, format: Format) -> Self {
        Self {
            path: path.to_owned(),
            format,
            open: Arc::default(),
        }
    }

    pub fn schema(&self, plan: &Arc<dyn ExecutionPlan>) -> SchemaRef {
        columns_for(plan).0
    }

    /// From now on, the rows go to `write`.
    pub fn divert(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        write: impl Fn(&RecordBatch) -> Result<()> + Send + 'static,
    ) {
        let (schema, places) = columns_for(plan);
        *self.lock() = Some(Open {
            sink: Sink::Diverted(Box::new(write)),
            schema,
            places,
            is_temporary: false,
        });
    }

    fn lock(&self) -> MutexGuard<'_, Option<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In a script, the first statement that has late rows fixes the columns.
    pub async fn start(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        style: Style,
        open: impl AsyncFn(&str) -> Result<Destination>,
    ) -> Result<()> {
        let joins = TimeJoinExec::all(plan);
        if joins.is_empty()
            || self.lock().as_ref().is_some_and(|open| {
                matches!(&open.sink, Sink::Own(writer) if writer.rows > 0) || !open.is_temporary
            })
        {
            return Ok(());
        }

        let ((schema, places), destination) = (columns_for(plan), open(&self.path).await?);
        let is_temporary = !destination.is_stream();
        let writer = Writer::new(
            destination,
            &schema,
            Style {
                format: self.format,
                ..style
            },
        )?;
        *self.lock() = Some(Open {
            sink: Sink::Own(Box::new(writer)),
            schema,
            places,
            is_temporary,
        });
        Ok(())
    }

    pub fn finish(&self) -> Result<Option<Finished>> {
        match self.lock().take() {
            Some(Open {
                sink: Sink::Own(writer),
                ..
            }) => writer.finish().map(Some),
            _ => Ok(None),
        }
    }
}

impl LateEventHandler for LateFile {
    fn handle(&self, LateRows { side, reason, rows }: LateRows) -> Result<()> {
        let Some(Open {
            sink,
            schema,
            places,
            ..
        }) = &mut *self.lock()
        else {
            return internal_err!("late rows came while {} was not open", self.path);
        };
        let repeated =
            |word: String| Arc::new(StringArray::new_repeated(word, rows.num_rows())) as ArrayRef;
        let absent = schema.fields()[2..]
            .iter()
            .map(|field| new_null_array(field.data_type(), rows.num_rows()));
        let mut columns: Vec<_> = [side.to_string(), reason.to_string()]
            .map(repeated)
            .into_iter()
            .chain(absent)
            .collect();
        for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let place = places.get(&source_of(field)).ok_or_else(|| {
                exec_datafusion_err!(
                    "{} has the columns of an earlier statement's late rows, and none for '{}': run the statements \
                     apart, each with its own --late",
                    self.path,
                    field.name()
                )
            })?;
            columns[*place] = Arc::clone(column);
        }
        let rows = RecordBatch::try_new(Arc::clone(schema), columns)?;
        match sink {
            Sink::Own(writer) => writer.write(&rows),
            Sink::Diverted(write) => write(&rows),
        }
    }
}
