//! One scan's way through the files of a growing input.
//!
//! It reads what a look has listed, one file after another, and notes each step in the trail before it passes the
//! step's rows on. Then it ends, or under `follow` waits and looks again. If a file turns out to have been rotated
//! since the look, it looks again at once.
//!
//! A new file is not begun while an earlier one seems to be in the middle of being written. The rest of that one would
//! come too late.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{TaskContext, TryEmitter};
use futures::TryStreamExt;

use super::listing::Found;
use super::look::{Files, Look, Types};
use super::recognition::as_it_is_now;
use super::text::{Stopped, TextReading};
use super::typed::{open_part, reading_of, wider_types};
use super::watch::until_changed;
use crate::exec::{Replan, off_runtime};
use crate::source::error::{ReadError, cannot_read};
use crate::source::format::text::growing::GrowingText;
use crate::source::position::{FilesPosition, SeenFile, Trail, Turn};
use crate::source::schema::convert::converter::Converter;
use crate::source::schema::guess::Guess;
use crate::source::store::held_file::HeldFile;

/// A position with just the files that have changed, and the names of those that are gone.
#[derive(Debug)]
pub(super) struct Step(FilesPosition, Vec<String>);

impl Step {
    pub fn between(earlier: &FilesPosition, now: &FilesPosition) -> Self {
        let changed = now
            .files
            .iter()
            .filter(|(name, seen)| earlier.files.get(*name) != Some(seen));
        let gone = earlier
            .files
            .keys()
            .filter(|name| !now.files.contains_key(*name));
        Self::to(now, changed, gone.cloned().collect())
    }

    fn to<'a>(
        now: &FilesPosition,
        changed: impl Iterator<Item = (&'a String, &'a SeenFile)>,
        gone: Vec<String>,
    ) -> Self {
        let position = FilesPosition {
            files: changed
                .map(|(name, seen)| (name.clone(), seen.clone()))
                .collect(),
            knows_neighbours: now.knows_neighbours,
            header: now.header.clone(),
            clocks: now.clocks.clone(),
        };
        Self(position, gone)
    }

    pub fn take(position: &mut FilesPosition, Self(step, gone): Self) {
        let mut files = std::mem::take(&mut position.files);
        gone.iter().for_each(|name| _ = files.remove(name));
        files.extend(step.files);
        *position = FilesPosition { files, ..step };
    }
}

pub(super) struct Reader {
    pub files: Arc<Files>,
    pub types: Types,
    pub trail: Arc<Trail<FilesPosition, Step>>,
    /// Of the columns that are wanted.
    pub schema: SchemaRef,
    /// For text.
    pub converter: Option<Converter>,
    pub context: Arc<TaskContext>,
    pub emitter: TryEmitter<RecordBatch, DataFusionError>,
    /// After the last batch.
    pub position: FilesPosition,
    pub rows: u64,
}

impl Reader {
    pub async fn run(mut self, mut look: Look) -> Result<()> {
        let (replan, input) = (
            Replan::of(self.context.session_config()),
            Arc::clone(&self.files.input),
        );
        let mut cost = Duration::ZERO;
        loop {
            if replan.is_asked() {
                return Err(Replan::error());
            }
            self.position = look.position;
            if self.read_all(&look.unread, look.being_written).await? != Stopped::Rewritten {
                if input.start.turn != Turn::Following {
                    break;
                }
                tokio::select! {
                    error = replan.asked() => return Err(error),
                    changed = until_changed(&input.location, look.listed, cost) => changed?,
                }
            }
            let start = Instant::now();
            let (files, position, types) = (&self.files, &self.position, &self.types);
            look = files
                .with_survey(position, false, |survey| {
                    files.look(survey, position, types)
                })
                .await?;
            cost = start.elapsed();
            let step = Step::between(&self.position, &look.position);
            if !step.0.files.is_empty() || !step.1.is_empty() {
                self.pass_on(None, step).await;
            }
        }
        self.converter
            .filter(|_| self.files.is_last_turn())
            .map_or(Ok(()), |mut converter| converter.end())
    }

    async fn read_all(
        &mut self,
        unread: &[Found],
        being_written: Option<Found>,
    ) -> Result<Stopped> {
        let is_new = Vec::from_iter(
            unread
                .iter()
                .map(|found| self.position.files[&found.name].is_new()),
        );
        let last_new = is_new.iter().rposition(|is_new| *is_new);
        let mut awaited = None;
        for (place, found) in unread.iter().enumerate() {
            let is_after = |earlier: &&Found| {
                is_new[place] && found.beside.is_none() && earlier.name < found.name
            };
            awaited = awaited.or(being_written.as_ref().filter(is_after));
            if let Some(awaited) = awaited.filter(|_| is_new[place]) {
                let finding = format!(
                    "it waits for {}, which seems to be still being written",
                    awaited.file.name
                );
                let advice =
                    "the job goes on once that is complete, or has been at rest for a minute";
                self.files
                    .input
                    .report
                    .tell(&found.file.name, Guess::note("held back", finding, advice));
                continue;
            }
            // The writer has moved on, so a last line without a line break is all there is.
            let is_superseded =
                Some(place) < last_new || self.position.files[&found.name].rotated_from.is_some();
            let is_complete = self.files.is_last_turn() || (found.is_at_rest() && is_superseded);
            match self.read(found, is_complete).await? {
                Stopped::BeforeItsEnd if !found.is_at_rest() => awaited = awaited.or(Some(found)),
                Stopped::Outgrown => return Err(Replan::error()),
                Stopped::Rewritten => return Ok(Stopped::Rewritten),
                _ => {}
            }
        }
        Ok(Stopped::AtItsEnd)
    }

    async fn read(&mut self, found: &Found, is_complete: bool) -> Result<Stopped> {
        let (own, seen) = (found.clone(), self.position.files[&found.name].clone());
        // It is opened only now, and may no longer be the file that the look has found under this name.
        let reopened = off_runtime(move || {
            let is_same = |held: &HeldFile| {
                as_it_is_now(&own.name, &seen, &own, held)
                    .is_ok_and(|now| now.is_some_and(|now| now.is_compressed == seen.is_compressed))
            };
            match HeldFile::open(&own.file.path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(cannot_read(&own.file.name, error)),
                Ok(held) => Ok(Some(held).filter(is_same)),
            }
        });
        let Some(held) = reopened.await? else {
            return Ok(Stopped::Rewritten);
        };
        match (self.types.clone(), self.converter.take()) {
            (Types::Typed(table), _) => self.read_typed(found, &table, held.size).await,
            (Types::Text(_), Some(converter)) => {
                self.read_text(found, held, is_complete, converter).await
            }
            (Types::Text(_), None) => {
                datafusion::common::internal_err!("text is read without a converter")
            }
        }
    }

    async fn read_text(
        &mut self,
        found: &Found,
        held: HeldFile,
        is_complete: bool,
        mut converter: Converter,
    ) -> Result<Stopped> {
        let (input, file, own) = (
            Arc::clone(&self.files.text),
            found.file.clone(),
            held.clone(),
        );
        let (seen, mut names) = (
            self.position.files[&found.name].clone(),
            self.position.header.clone(),
        );
        let opened = off_runtime(move || {
            let reading = TextReading::open(
                &input,
                GrowingText::new(&file, own, !is_complete)?,
                seen,
                &mut names,
            )?;
            Ok((reading, names))
        });
        let mut reading;
        (reading, self.position.header) = match opened.await {
            Err(_) if held.was_rewritten() => {
                self.converter = Some(converter);
                return Ok(Stopped::Rewritten);
            }
            opened => opened?,
        };
        converter.start_input(reading.header());
        let stopped = loop {
            let (batch, stopped);
            (reading, converter, batch, stopped) = off_runtime(move || {
                let stopped = reading.convert(&mut converter);
                let batch = converter.finish()?;
                let stopped = stopped
                    .and_then(|stopped| reading.advance(batch.as_ref(), stopped).map(|()| stopped));
                Ok((reading, converter, batch, stopped))
            })
            .await?;
            let stopped = match (stopped, &batch) {
                // Without a checkpoint these rows would never come again. With one, no position is behind just them.
                (Err(error), Some(batch)) if !self.files.input.is_saved() => {
                    self.emitter.emit(batch.clone()).await;
                    return Err(error);
                }
                (stopped, _) => stopped?,
            };
            self.position.clocks = converter.clocks();
            self.move_on(&found.name, reading.seen.clone(), batch)
                .await?;
            if stopped != Stopped::WithMore {
                break stopped;
            }
        };
        self.converter = Some(converter);
        let broken = Guess::warning(
            "broken off",
            "its compressed stream breaks off".to_owned(),
            "the job reads on if it is completed",
        );
        let doubt = match reading.breaks_off() {
            true if self.files.is_last_turn() => {
                return Err(ReadError::Unfinished(found.file.name.clone()).into());
            }
            true => Some(broken).filter(|_| found.is_at_rest()),
            false => reading.open_quote(),
        };
        if let Some(guess) = doubt.filter(|_| stopped == Stopped::BeforeItsEnd) {
            self.files.input.report.tell(&found.file.name, guess);
        }
        Ok(stopped)
    }

    async fn read_typed(&mut self, found: &Found, table: &SchemaRef, size: u64) -> Result<Stopped> {
        let files = Arc::clone(&self.files);
        let part = open_part(&files.input, &files.state, found).await?;
        if let Some(wider) = wider_types(&files.input, table, &part)? {
            files.input.report.propose(wider);
            return Ok(Stopped::Outgrown);
        }
        let mut seen = SeenFile {
            is_under_way: true,
            read_bytes: None,
            ..self.position.files[&found.name].clone()
        };
        let mut to_skip = seen.rows as usize;
        let mut batches = reading_of(&part, &files.state, &self.schema, &mut to_skip)
            .await?
            .read(Arc::clone(&self.context));
        while let Some(batch) = batches.try_next().await? {
            let skipped = to_skip.min(batch.num_rows());
            let batch = batch.slice(skipped, batch.num_rows() - skipped);
            to_skip -= skipped;
            seen.rows += batch.num_rows() as u64;
            let batch = part.conformed(
                &batch,
                &self.schema,
                |_: &str, _: &DataType| "the job's other files",
            )?;
            self.move_on(&found.name, seen.clone(), Some(batch)).await?;
        }
        self.move_on(
            &found.name,
            SeenFile {
                is_under_way: false,
                read_bytes: Some(size),
                ..seen
            },
            None,
        )
        .await?;
        Ok(Stopped::AtItsEnd)
    }

    /// Notes how far a file has been read, and passes on the rows up to there.
    async fn move_on(
        &mut self,
        name: &String,
        seen: SeenFile,
        batch: Option<RecordBatch>,
    ) -> Result<()> {
        if self.position.files.get(name) != Some(&seen) {
            let step = Step::to(&self.position, [(name, &seen)].into_iter(), Vec::new());
            self.position.files.insert(name.clone(), seen);
            self.pass_on(batch, step).await;
        }
        match Replan::of(self.context.session_config()).is_asked() {
            true => Err(Replan::error()),
            false => Ok(()),
        }
    }

    /// A step without rows is passed on as an empty batch, so that the join saves it.
    async fn pass_on(&mut self, batch: Option<RecordBatch>, step: Step) {
        let batch = batch.unwrap_or_else(|| RecordBatch::new_empty(Arc::clone(&self.schema)));
        self.rows += batch.num_rows() as u64;
        self.trail
            .mark(self.rows, step, self.files.text.bad_rows.take_waiting());
        self.emitter.emit(batch).await;
    }
}
