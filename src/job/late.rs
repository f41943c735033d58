//! The output for late and overflowed rows, which holds those of every input in one table.
//!
//! It is the session's late-event handler, and so exists before any query is planned. Its columns are known only
//! from a plan, so its sink is opened later. In a script that sink lasts over all statements.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion::physical_plan::ExecutionPlan;

use super::header::HeaderColumn;
use super::header::source_name;
use crate::definition::is_hidden;
use crate::engine::{LateEventHandler, LateRows};
use crate::error::{lock, typed};
use crate::exec::{SnapshotKind, TimeJoinExec};
use crate::sink::{Format, Prepared, Sink};
use crate::spec::PerSide;
use crate::spec::Side;

/// A column's name and type in its input.
type InputColumn = (String, DataType);

/// The columns of the table, and the place among them of each column of an input.
pub(crate) struct LateColumns {
    pub schema: SchemaRef,
    places: HashMap<InputColumn, usize>,
    /// Under a header that stays while the types change, the places go by side and name. Other columns are left out.
    under_header: Option<HashMap<String, usize>>,
}

impl LateColumns {
    /// Inputs share a column where its name and type are the same.
    pub fn of(plan: &Arc<dyn ExecutionPlan>) -> Self {
        let mut fields = ["side", "reason"]
            .map(|name| Field::new(name, DataType::Utf8, false))
            .to_vec();
        let mut names: HashSet<String> = fields.iter().map(|field| field.name().clone()).collect();
        let mut places = HashMap::new();
        let joins = TimeJoinExec::all(plan);
        for input in joins.iter().rev().flat_map(|join| join.children()) {
            for field in input
                .schema()
                .fields()
                .iter()
                .filter(|field| !is_hidden(field.name()))
            {
                places.entry(input_column(field)).or_insert_with(|| {
                    let mut name = field.name().clone();
                    while !names.insert(name.clone()) {
                        name.push('_');
                    }
                    fields.push(field.as_ref().clone().with_name(name).with_nullable(true));
                    fields.len() - 1
                });
            }
        }
        Self {
            schema: Arc::new(Schema::new(fields)),
            places,
            under_header: None,
        }
    }

    /// The header of these columns, for a plan with these inputs.
    pub fn header(&self, inputs: &PerSide<SchemaRef>) -> Vec<HeaderColumn> {
        let named = |field: &FieldRef| HeaderColumn {
            name: field.name().clone(),
            sources: Vec::new(),
        };
        let mut header = Vec::from_iter(self.schema.fields().iter().map(named));
        for side in Side::BOTH {
            for field in inputs[side].fields() {
                if let Some(place) = self.places.get(&input_column(field)) {
                    header[*place].sources.push(source_name(side, field.name()));
                }
            }
        }
        header
    }

    pub fn under(header: &[HeaderColumn]) -> Self {
        let fields = header
            .iter()
            .map(|column| Field::new(&column.name, DataType::Utf8, true));
        let places = header.iter().enumerate().flat_map(|(place, column)| {
            column
                .sources
                .iter()
                .map(move |source| (source.clone(), place))
        });
        Self {
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            places: HashMap::new(),
            under_header: Some(places.collect()),
        }
    }
}

fn input_column(field: &Field) -> InputColumn {
    (field.name().clone(), field.data_type().clone())
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} has the columns of an earlier statement's late rows, and none for '{1}': run the statements apart, each \
     with its own `late`"
)]
struct NoColumn(String, String);

struct Open {
    sink: Box<dyn Sink>,
    columns: LateColumns,
    has_rows: bool,
}

#[derive(Clone)]
pub(crate) struct LateOutput {
    pub location: String,
    pub format: Format,
    open: Arc<Mutex<Option<Open>>>,
}

impl LateOutput {
    pub fn new(location: &str, format: Format) -> Self {
        Self {
            location: location.to_owned(),
            format,
            open: Arc::default(),
        }
    }

    /// Whether its columns must stay. In a script, the first statement that has late rows fixes them.
    pub fn is_fixed(&self) -> bool {
        lock(&self.open)
            .as_ref()
            .is_some_and(|open| open.has_rows || open.sink.shows_rows_at_once())
    }

    /// The sink takes the place of any earlier one, which is aborted.
    pub fn set_sink(&self, sink: Box<dyn Sink>, columns: LateColumns) {
        *lock(&self.open) = Some(Open {
            sink,
            columns,
            has_rows: false,
        });
    }

    /// For the rows of a job's next plan.
    pub fn change_columns(&self, columns: LateColumns) {
        if let Some(open) = &mut *lock(&self.open) {
            open.sink.change_columns(&columns.schema, &[]);
            open.columns = columns;
        }
    }

    /// `None` if no sink is open.
    pub fn with_sink<T>(&self, call: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<Option<T>> {
        lock(&self.open)
            .as_mut()
            .map(|open| call(open.sink.as_mut()))
            .transpose()
    }

    /// Ends the rows of a plain run.
    pub fn close(&self) -> Result<Option<Box<dyn Prepared>>> {
        lock(&self.open)
            .take()
            .map(|mut open| open.sink.prepare(SnapshotKind::Final))
            .transpose()
    }
}

impl LateEventHandler for LateOutput {
    fn handle(&self, LateRows { side, reason, rows }: LateRows) -> Result<()> {
        let Some(open) = &mut *lock(&self.open) else {
            return internal_err!("late rows came while {} was not open", self.location);
        };
        let LateColumns {
            schema,
            places,
            under_header,
        } = &open.columns;
        let mut fields = schema.fields().to_vec();
        let count = rows.num_rows();
        let absent = |field: &FieldRef| new_null_array(field.data_type(), count);
        let mut columns = Vec::from_iter(schema.fields().iter().map(absent));
        columns[0] = Arc::new(StringArray::new_repeated(side.to_string(), count));
        columns[1] = Arc::new(StringArray::new_repeated(reason.to_string(), count));
        for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let place = match under_header
                .as_ref()
                .map(|places| places.get(&source_name(side, field.name())))
            {
                Some(Some(place)) => *place,
                Some(None) => continue,
                None => *places.get(&input_column(field)).ok_or_else(|| {
                    typed(
                        NoColumn(self.location.clone(), field.name().clone()),
                        DataFusionError::Execution,
                    )
                })?,
            };
            fields[place] = Arc::new(
                field
                    .as_ref()
                    .clone()
                    .with_name(fields[place].name())
                    .with_nullable(true),
            );
            columns[place] = Arc::clone(column);
        }
        open.has_rows |= count > 0;
        open.sink.write(&RecordBatch::try_new(
            Arc::new(Schema::new(fields)),
            columns,
        )?)
    }
}
