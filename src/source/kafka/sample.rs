//! The first types of a topic, from a sample of its messages.
//!
//! If those are all Avro, the table has the types of their schemas. Otherwise every message is split into cells, whose
//! types are inferred as for JSON Lines. A topic without a message has those of its newest schema in the registry.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, plan_err};

use super::client::error::TopicError;
use super::payloads::{Payload, Payloads, schema_id};
use super::registry::schemas::Registry;
use crate::source::format::avro::evolution::evolved;
use crate::source::input::TextInput;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::{Depth, Inference};
use crate::source::schema::problem::{At, BadRow, FramingProblem, RowProblem};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::{Header, Next, Rows};
use crate::source::schema::type_options::TypeOptions;

const SAMPLE_MESSAGES: usize = 1000;

#[derive(Debug)]
pub(super) enum TopicTypes {
    Cells(Arc<ReadSchema>),
    Avro(SchemaRef),
}

pub(super) struct SampledMessages {
    messages: VecDeque<(At, Vec<u8>)>,
    payloads: Payloads,
    /// The first message that was passed over.
    first_bad: Option<(At, Box<RowProblem>)>,
}

impl SampledMessages {
    pub fn new(registry: Option<Arc<Registry>>, are_changes: bool) -> Self {
        Self {
            messages: VecDeque::new(),
            payloads: Payloads::new(registry, are_changes),
            first_bad: None,
        }
    }

    /// As a checkpoint of format 1 has them.
    pub fn of_lines(lines: &[u8]) -> Self {
        let mut sample = Self::new(None, false);
        let lines = lines.split_inclusive(|byte| *byte == b'\n');
        sample
            .messages
            .extend(lines.map(|line| (At::Nowhere, line.to_vec())));
        sample
    }

    pub fn is_full(&self) -> bool {
        self.messages.len() >= SAMPLE_MESSAGES
    }

    /// It is kept unless it is bad, or has no row. Whether a framed one is bad is not known yet.
    pub fn add(&mut self, at: At, value: &[u8]) {
        match self.payloads.split(Some(value), at) {
            Next::Row(_) | Next::Pending => self.messages.push_back((at, value.to_vec())),
            Next::Bad(problem) => _ = self.first_bad.get_or_insert((at, problem)),
            Next::Skipped | Next::End => {}
        }
    }

    /// It waits for the registry.
    pub async fn types(
        mut self,
        input: &TextInput,
        registry: Option<&Registry>,
    ) -> Result<TopicTypes> {
        let (mut table, mut has_json) = (SchemaRef::new(Schema::empty()), false);
        for (at, value) in std::mem::take(&mut self.messages) {
            self.payloads.learn_for(Some(&value)).await?;
            let rows = match (self.payloads.of(Some(&value)), schema_id(&value)) {
                (Payload::Json(_), _) | (_, None) => Ok(None),
                (_, Some(id)) => self.payloads.decode(id, [&value[..]]).map(Some),
            };
            has_json |= matches!(rows, Ok(None));
            match rows {
                // One that does not go with the others is met again when the rows are read.
                Ok(Some(rows)) => table = evolved(&table, rows.schema_ref()).unwrap_or(table),
                Ok(None) => {}
                Err(problem) => {
                    self.first_bad.get_or_insert((at, problem.into()));
                    continue;
                }
            }
            self.messages.push_back((at, value));
        }
        let newest = match registry.filter(|_| !has_json) {
            Some(registry) if table.fields().is_empty() => registry.newest_id().await?,
            // A query whose columns are fixed should have those of the newest messages too, if the user may see them.
            Some(registry) if !input.options.widens => registry.newest_id().await.unwrap_or(None),
            _ => None,
        };
        if let Some(id) = newest {
            self.payloads.learn(id).await?;
            match self.payloads.decode(id, []) {
                Ok(none) => table = evolved(&table, none.schema_ref()).unwrap_or(table),
                Err(RowProblem::Framing(FramingProblem::JsonAmongAvro)) => {}
                Err(problem) => _ = self.first_bad.get_or_insert((At::Nowhere, problem.into())),
            }
        }
        match has_json || table.fields().is_empty() {
            true => self
                .types_of_cells(input, Arc::clone(&input.types))
                .map(TopicTypes::Cells),
            false => Ok(TopicTypes::Avro(table)),
        }
    }

    pub fn types_of_cells(
        mut self,
        input: &TextInput,
        options: Arc<TypeOptions>,
    ) -> Result<Arc<ReadSchema>> {
        let header = Header {
            input: input.name.clone(),
            ..Header::default()
        };
        let mut inference = Inference::new(&input.name, options);
        inference.read(&header, &mut self, Depth::Sample)?;
        match self.first_bad {
            _ if inference.has_columns() => inference.decide(Seen::FirstRows, &input.report),
            Some((at, problem)) => Err(TopicError::OnlyBadMessages(BadRow {
                input: header.input,
                at,
                problem,
            })
            .into()),
            None => plan_err!(
                "{} has no message to take the types from: give them with `schema`",
                input.name
            ),
        }
    }
}

impl Rows for SampledMessages {
    fn next(&mut self) -> Result<Next<'_>> {
        let Some((at, value)) = self.messages.pop_front() else {
            return Ok(Next::End);
        };
        Ok(match self.payloads.split(Some(&value), at) {
            Next::Bad(problem) => {
                self.first_bad.get_or_insert((at, problem));
                Next::Skipped
            }
            next => next,
        })
    }

    /// They have all come.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    /// It gives only good messages.
    fn reject(&mut self, _: Box<RowProblem>) -> Result<()> {
        Ok(())
    }
}
