//! One look at a growing input: a survey of its files, and from that the list of what to read.
//!
//! This is where the files meet the table's types. A new file must be of the table's format and share a column with it,
//! and the first times of the unread parts are converted as their rows will be.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::SessionState;

use super::listing::Found;
use super::order::{Piece, reading_order};
use super::survey::{ATTEMPTS, Survey, Surveyor, Unread, passed_over};
use super::text::text_of;
use super::typed::open_part;
use crate::exec::off_runtime;
use crate::source::error::ReadError;
use crate::source::format::detect::InputFormat;
use crate::source::format::first_times::Span;
use crate::source::format::text::sampling::span_in_text;
use crate::source::input::{Input, TextInput};
use crate::source::position::{FilesPosition, SeenFile, Turn};
use crate::source::schema::guess::Guess;
use crate::source::schema::read_schema::ReadSchema;

#[derive(Debug, Clone)]
pub(super) enum Types {
    Text(Arc<ReadSchema>),
    Typed(SchemaRef),
}

/// What a run knows of an input before it knows its types.
#[derive(Debug, Clone)]
pub(super) struct Files {
    pub input: Arc<Input>,
    pub text: Arc<TextInput>,
    pub state: SessionState,
}

#[derive(Debug, Default)]
pub(super) struct Look {
    pub position: FilesPosition,
    /// In the order in which to read them.
    pub unread: Vec<Found>,
    /// The first of the input's files by name that someone seems to be writing, and that cannot be read yet.
    pub being_written: Option<Found>,
    pub listed: Vec<Found>,
}

impl Files {
    pub fn is_last_turn(&self) -> bool {
        self.input.start.turn == Turn::Last
    }

    /// Gaps are accepted only when a run begins, and so only once.
    pub async fn survey(
        self: &Arc<Self>,
        position: &FilesPosition,
        is_opening: bool,
    ) -> Result<Survey> {
        let (own, position) = (Arc::clone(self), position.clone());
        off_runtime(move || {
            let start = &own.input.start;
            let surveyor = Surveyor {
                input: &own.input,
                text: &own.text,
                position: &position,
                is_first: is_opening && start.position.is_none(),
                accepts_gap: is_opening && start.accepts_gap,
            };
            surveyor.survey()
        })
        .await
    }

    /// What `go_on` makes of a survey. It opens the unread files once more, and one may have been rotated by then. Neither
    /// its result nor its error then counts, and all is done again.
    pub async fn with_survey<T, GoingOn: Future<Output = Result<T>>>(
        self: &Arc<Self>,
        position: &FilesPosition,
        is_opening: bool,
        go_on: impl Fn(Survey) -> GoingOn,
    ) -> Result<T> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let survey = self.survey(position, is_opening).await?;
            let unread = Vec::from_iter(survey.unread.iter().map(|unread| unread.found.clone()));
            let made = go_on(survey).await;
            // A file that was emptied and has filled again looks as if it had only grown.
            let casts_doubt = if made.is_ok() {
                Found::has_moved
            } else {
                Found::has_changed
            };
            let is_in_doubt = off_runtime(move || Ok(unread.iter().any(casts_doubt))).await?;
            if !is_in_doubt || attempt == ATTEMPTS {
                return made;
            }
        }
    }

    /// `earlier` is the position that the survey was made from.
    pub async fn look(
        self: &Arc<Self>,
        mut survey: Survey,
        earlier: &FilesPosition,
        types: &Types,
    ) -> Result<Look> {
        self.tell_of_unfinished(&survey)?;
        let (mut unread, mut pieces) = (Vec::new(), Vec::new());
        let needs_order = survey.unread.len() > 1;
        for Unread { found, format } in std::mem::take(&mut survey.unread) {
            let (seen, is_text) = (&survey.files[&found.name], matches!(types, Types::Text(_)));
            let span = match format {
                Some(format) if (format == InputFormat::Text) != is_text => {
                    Err(ReadError::StrayFormat(found.file.name.clone()).into())
                }
                None if !needs_order => Ok(None),
                _ => self.span_of(&found, Some(seen), earlier, types).await,
            };
            let is_unseen_neighbour = format.is_some() && found.beside.is_some();
            let is_not_rotated = match &span {
                _ if !is_unseen_neighbour => false,
                Ok(span) => {
                    !earlier.knows_neighbours
                        && self
                            .is_older_than_job(&found, *span, &survey, earlier, types)
                            .await
                }
                Err(_) => true,
            };
            if is_not_rotated {
                survey.files.remove(&found.name);
                survey
                    .files
                    .extend(passed_over(&found).map(|seen| (found.name, seen)));
                continue;
            }
            pieces.push(Piece {
                is_under_way: seen.is_under_way,
                is_new: seen.is_new(),
                rotated: (survey.is_one_file && found.beside.is_some()).then_some(found.modified),
                span: span?,
            });
            unread.push(found);
        }
        Ok(Look {
            position: FilesPosition {
                files: survey.files,
                knows_neighbours: true,
                header: earlier.header.clone(),
                clocks: earlier.clocks.clone(),
            },
            unread: reading_order(&pieces)
                .into_iter()
                .map(|place| unread[place].clone())
                .collect(),
            being_written: survey
                .unfinished
                .into_iter()
                .find(|found| !found.is_at_rest() && !self.is_last_turn()),
            listed: survey.listed,
        })
    }

    fn tell_of_unfinished(&self, survey: &Survey) -> Result<()> {
        for found in &survey.unfinished {
            let finding = "it is not complete, and is not read".to_owned();
            let guess = match self.is_last_turn() {
                true if !found.has_temporary_name() => {
                    return Err(ReadError::Unfinished(found.file.name.clone()).into());
                }
                true => Guess::warning("unfinished", finding, "the job ends without it"),
                false if found.is_at_rest() => Guess::warning(
                    "unfinished",
                    finding,
                    "nobody seems to write to it: complete it, or move it away",
                ),
                false => Guess::note("unfinished", finding, "the job takes it once it is"),
            };
            self.input.report.tell(&found.file.name, guess);
        }
        Ok(())
    }

    /// A position of format 1 does not say which neighbours were there already. They are those that start before the
    /// file that it was reading.
    async fn is_older_than_job(
        self: &Arc<Self>,
        neighbour: &Found,
        span: Option<Span>,
        survey: &Survey,
        earlier: &FilesPosition,
        types: &Types,
    ) -> bool {
        let was_read = |found: &&Found| {
            survey
                .files
                .get(&found.name)
                .is_some_and(|seen| !seen.is_new() && seen.rotated_from == neighbour.beside)
        };
        let Some(read) = survey.listed.iter().find(was_read) else {
            return true;
        };
        match span.zip(
            self.span_of(read, None, earlier, types)
                .await
                .ok()
                .flatten(),
        ) {
            Some((own, read)) => own.first < read.first,
            None => neighbour.modified < read.modified,
        }
    }

    /// Of the rows after what is `seen`, or else from the start.
    ///
    /// # Errors
    ///
    /// If the file is no part of this table.
    async fn span_of(
        self: &Arc<Self>,
        found: &Found,
        seen: Option<&SeenFile>,
        position: &FilesPosition,
        types: &Types,
    ) -> Result<Option<Span>> {
        let Types::Text(types) = types else {
            let part = open_part(&self.input, &self.state, found).await?;
            return match &self.input.first_times {
                Some(times) => {
                    part.span(times, seen.map_or(0, |seen| seen.rows as usize))
                        .await
                }
                None => Ok(None),
            };
        };
        let (own, found, types, names) = (
            Arc::clone(self),
            found.clone(),
            Arc::clone(types),
            position.header.clone(),
        );
        let place = seen.and_then(|seen| seen.text.clone());
        off_runtime(move || {
            let records = text_of(&found, own.is_last_turn())?
                .records_at(&own.text, place.as_ref(), &names)?
                .records;
            let names = &records.header.names;
            if !names.is_empty()
                && names
                    .iter()
                    .all(|name| types.names.find(name, names).is_none())
            {
                return Err(ReadError::NoSharedColumn(
                    found.file.name,
                    "the files before it".to_owned(),
                )
                .into());
            }
            Ok(own
                .input
                .first_times
                .as_ref()
                .and_then(|times| span_in_text(times, &types, records)))
        })
        .await
    }
}
