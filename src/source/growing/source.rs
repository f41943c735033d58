//! Growing files as a table.
//!
//! Opening it takes the first look, so whatever would stop the job does so before any output is touched. The types are
//! those that the job has saved. Only its first run finds them from the files.

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::{Result, internal_datafusion_err, plan_err};
use datafusion::execution::{SessionState, async_try_stream};
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;

use super::look::{Files, Look, Types};
use super::reader::{Reader, Step};
use super::survey::Survey;
use super::text::{FirstTypes, types_of_sample};
use super::typed::{common_schema, open_part, schema_in};
use crate::error::{find, lock};
use crate::exec::off_runtime;
use crate::source::error::{Change, ReadError};
use crate::source::format::detect::InputFormat;
use crate::source::input::{Input, TextInput};
use crate::source::options::values::ClockChange;
use crate::source::position::{FilesPosition, Position, Progress, Trail, Turn};
use crate::source::schema::convert::converter::Converter;
use crate::source::schema::infer::inference::Inference;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::saved_types::ColumnTypes;
use crate::source::schema::saved_types::SavedTypes;
use crate::source::table::{Scan, Source};

#[derive(Debug)]
struct Growing {
    files: Arc<Files>,
    types: Types,
    /// The scan takes it.
    first_look: Mutex<Option<Look>>,
    trail: Arc<Trail<FilesPosition, Step>>,
}

/// # Errors
///
/// If rows are gone or a file is no part of the table, and with [`ReadError::TooEarly`] if a first run finds no row.
pub(crate) async fn open_growing(
    input: &Arc<Input>,
    state: &SessionState,
) -> Result<Arc<dyn Source>> {
    let mut position = match &input.start.position {
        None => FilesPosition::default(),
        Some(Position::Files(position)) => position.clone(),
        Some(_) => {
            return Err(ReadError::NotAsBefore(input.location.clone(), Change::OtherKind).into());
        }
    };
    let files = Arc::new(Files {
        input: Arc::clone(input),
        text: TextInput::new(input)?,
        state: state.clone(),
    });
    let text_types = |saved: &ColumnTypes| {
        Inference::schema_for(input.name(), &files.text.types, saved).map(Types::Text)
    };
    let (types, look) = match (&input.start.sample, &input.start.types) {
        // The job is about to be saved in today's format, and reads on from there. A gap should stop it before that.
        (Some(sample), _) => {
            if let Err(error) = files.survey(&position, true).await
                && matches!(find(&error), Some(ReadError::RowsGone(_)))
            {
                return Err(error);
            }
            let types = match schema_in(sample)? {
                Some(schema) => Types::Typed(schema),
                None => {
                    let saved;
                    (saved, position.header) = types_of_sample(&files.text, sample)?;
                    text_types(&saved)?
                }
            };
            (
                types,
                Look {
                    position,
                    ..Look::default()
                },
            )
        }
        (None, saved) => {
            let (files, position, text_types) = (&files, &position, &text_types);
            let look_at = |survey: Survey| async move {
                let mut position = position.clone();
                let types = match saved {
                    Some(SavedTypes::Text(saved)) => text_types(saved)?,
                    Some(SavedTypes::Arrow(schema)) => Types::Typed(Arc::clone(schema)),
                    None => first_types(files, &survey, &mut position).await?,
                };
                let look = files.look(survey, &position, &types).await?;
                Ok((types, look))
            };
            files.with_survey(position, true, look_at).await?
        }
    };
    let options = &input.options;
    if matches!(types, Types::Typed(_))
        && options.clock_change == ClockChange::InOrder
        && options.timezone.is_some()
    {
        return plan_err!(
            "with `checkpoint` or `follow`, `clock_change` in-order is only for text, or for an input that is whole"
        );
    }
    let trail = Arc::new(Trail::new(
        look.position.clone(),
        Step::take,
        input.is_saved(),
    ));
    Ok(Arc::new(Growing {
        files,
        types,
        first_look: Mutex::new(Some(look)),
        trail,
    }))
}

async fn first_types(
    files: &Arc<Files>,
    survey: &Survey,
    position: &mut FilesPosition,
) -> Result<Types> {
    let input = &files.input;
    let format = survey
        .unread
        .first()
        .and_then(|unread| unread.format)
        .unwrap_or(InputFormat::Text);
    if let Some(other) = survey
        .unread
        .iter()
        .find(|unread| unread.format.is_some_and(|own| !format.goes_with(own)))
    {
        return Err(ReadError::MixedFormats(
            survey.unread[0].found.file.name.clone(),
            other.found.file.name.clone(),
        )
        .into());
    }
    let with_rows = Vec::from_iter(survey.unread.iter().map(|unread| unread.found.clone()));
    match format {
        InputFormat::Workbook => plan_err!(
            "{} is a workbook, which cannot grow: with `checkpoint` or `follow`, give it no `sorted` or `lateness`",
            input.location
        ),
        InputFormat::Text => {
            let sampled = if with_rows.is_empty() {
                survey.rowless.clone()
            } else {
                with_rows
            };
            let first = FirstTypes {
                is_last_turn: files.is_last_turn(),
                finds_all_fields: input.start.fixes_header,
            };
            let text = Arc::clone(&files.text);
            let (types, header) = off_runtime(move || first.of(&text, &sampled)).await?;
            position.header = header;
            Ok(Types::Text(types))
        }
        _ => {
            let mut schemas = Vec::new();
            for found in &with_rows {
                schemas.push((
                    found.file.name.as_str(),
                    open_part(input, &files.state, found).await?.source.schema(),
                ));
            }
            common_schema(schemas).map(Types::Typed)
        }
    }
}

#[async_trait]
impl Source for Growing {
    fn schema(&self) -> SchemaRef {
        match &self.types {
            Types::Text(types) => Arc::clone(&types.schema),
            Types::Typed(schema) => Arc::clone(schema),
        }
    }

    fn description(&self) -> String {
        "growing files".to_owned()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let (columns, schema) = (scan.columns.clone(), Arc::clone(&scan.schema));
        scan.stream(
            self.files.input.start.turn == Turn::Following,
            move |context| {
                let (own, columns, schema) =
                    (Arc::clone(&self), columns.clone(), Arc::clone(&schema));
                let batches = async_try_stream(move |emitter| async move {
                    let look = lock(&own.first_look).take();
                    let look = look.ok_or_else(|| {
                        internal_datafusion_err!("growing files are read once by each plan")
                    })?;
                    let mut converter = None;
                    if let Types::Text(types) = &own.types {
                        let batch_size = context.session_config().batch_size();
                        let converter = converter.insert(Converter::new(
                            types,
                            &columns,
                            batch_size,
                            &own.files.input.report,
                        )?);
                        // In files, `schema` gives types, and does not pick the columns.
                        converter.ignores_other_fields = false;
                        converter.set_clocks(&look.position.clocks);
                    }
                    let reader = Reader {
                        files: Arc::clone(&own.files),
                        types: own.types.clone(),
                        trail: Arc::clone(&own.trail),
                        position: FilesPosition::default(),
                        rows: 0,
                        schema,
                        converter,
                        context,
                        emitter,
                    };
                    reader.run(look).await
                });
                batches.boxed()
            },
        )
    }

    fn read_schema(&self) -> Option<&ReadSchema> {
        match &self.types {
            Types::Text(types) => Some(types),
            Types::Typed(_) => None,
        }
    }

    fn goes_on(&self) -> bool {
        true
    }

    fn progress(&self, rows: &[u64]) -> Option<Progress> {
        let mut set_aside = Vec::new();
        let position = Position::Files(self.trail.at(rows[0], &mut set_aside));
        Some(Progress {
            position,
            set_aside,
        })
    }

    fn saved_types(&self) -> Option<SavedTypes> {
        Some(match &self.types {
            Types::Text(types) => SavedTypes::Text(types.saved.clone()),
            Types::Typed(schema) => SavedTypes::Arrow(Arc::clone(schema)),
        })
    }
}
