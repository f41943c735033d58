//! One run of a job: its session, its open inputs, and whom it tells.
//!
//! Making a [`Run`] checks the outputs against the inputs, so no mistake there can cost a byte. Only then is
//! anything opened.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::prelude::SessionContext;

use super::checkpoint::format::CURRENT;
use super::definition::{Job, JobInput};
use super::inputs::OpenInputs;
use super::late::LateOutput;
use super::observer::{Level, Observer};
use super::session::new_session;
use super::stall::FIRST_WARNING;
use super::summary::{JoinSummary, Summary};
use crate::exec::Interrupt;
use crate::sink::{Format, Formulas, empty_file, is_folder, part_name};
use crate::source::{Counts, Location, OpenedTable, OutputPlace, Start, check_outputs, name_of};

pub(crate) struct Run<'a> {
    pub job: &'a Job,
    pub ctx: SessionContext,
    /// Of the output.
    pub format: Format,
    pub formulas: Formulas,
    pub late: Option<LateOutput>,
    pub inputs: OpenInputs,
    pub observer: Arc<dyn Observer>,
    pub interrupt: &'a Interrupt,
}

impl<'a> Run<'a> {
    /// # Errors
    ///
    /// If the outputs cannot work together, or one of them would harm an input.
    pub async fn new(
        job: &'a Job,
        observer: Arc<dyn Observer>,
        interrupt: &'a Interrupt,
    ) -> Result<Self> {
        let outputs = &job.outputs;
        let is_topic = |location: &str| matches!(Location::of(location), Location::Topic(_));
        let format_of = |path: &str| match job.checkpoint {
            Some(_) if is_folder(path) => Ok(Format::Parquet),
            _ => Format::of_path(path),
        };
        let format = match (outputs.format, outputs.location.as_deref()) {
            (None | Some(Format::Jsonl), Some(topic)) if is_topic(topic) => Format::Jsonl,
            (_, Some(topic)) if is_topic(topic) => {
                return plan_err!(
                    "a Kafka topic gets one JSON message for each row: leave out `format`"
                );
            }
            (Some(format), _) => format,
            (None, Some(path)) => format_of(path)?,
            (None, None) => Format::Csv,
        };
        if outputs.late.as_deref().is_some_and(is_topic) {
            return plan_err!(
                "`late` takes a file; for late rows in a topic, give `how` full and `status`"
            );
        }
        if job.checkpoint.is_some() && !job.files_for_bad_rows().is_empty() {
            return plan_err!("`bad_rows` does not work with `checkpoint`: leave one of them out");
        }
        check_outputs(&job.locations_read(), &places_written(job, format))?;

        let late = match &outputs.late {
            Some(path) => Some(LateOutput::new(path, format_of(path)?)),
            None => None,
        };
        Ok(Self {
            ctx: new_session(job, late.clone()).await?,
            formulas: Formulas::default().escaping(outputs.escaping),
            inputs: OpenInputs::default(),
            job,
            format,
            late,
            observer,
            interrupt,
        })
    }

    /// Empties the files for the bad rows of these inputs, to which their readers will append.
    pub fn start_bad_rows(&self, inputs: &[&JobInput]) -> Result<()> {
        let may_overwrite = self.job.outputs.force || !inputs.iter().any(|input| is_live(input));
        self.job
            .files_for_bad_rows()
            .into_iter()
            .try_for_each(|file| empty_file(file, may_overwrite))
    }

    /// Opens an input, and tells what is guessed about it, now and while it is read.
    pub async fn open(&self, input: &JobInput, start: Start) -> Result<OpenedTable> {
        let opened = self.open_in_silence(input, start).await?;
        let observer = Arc::clone(&self.observer);
        opened.report.listen(move |guess| observer.guess(guess));
        Ok(opened)
    }

    pub async fn open_in_silence(&self, input: &JobInput, start: Start) -> Result<OpenedTable> {
        let opening = OpenedTable::open_at(&self.ctx, &input.location, &input.options, start);
        let opened = tokio::select! {
            biased;
            opened = self.interrupt.unless_raised(opening) => opened?,
            never = self.explain_wait(input) => match never {},
        };
        self.inputs.add(&input.location, &opened);
        Ok(opened)
    }

    async fn explain_wait(&self, JobInput { location, options }: &JobInput) -> Infallible {
        if options.live && Location::of(location) == Location::Pipe {
            // With the types declared, the opening ends at the timeout itself.
            let after_timeout = options
                .idle_timeout
                .map(|timeout| timeout + Duration::from_millis(500));
            tokio::time::sleep(after_timeout.unwrap_or(FIRST_WARNING)).await;
            let warning = format!(
                "waiting for the first row of {}, which gives the types of its columns; with `schema` and `idle_timeout` \
                 the join can start without it",
                name_of(location)
            );
            self.observer.tell(Level::Warning, &warning);
        }
        std::future::pending().await
    }

    /// Tells what became of the rows of these joins, and of the inputs.
    pub fn report(&self, mut joins: Vec<JoinSummary>, rows: Option<usize>) {
        // A count in one may have grown since it was first told.
        self.inputs
            .guesses()
            .iter()
            .for_each(|guess| self.observer.guess(guess));
        for join in &mut joins {
            join.add_bad_rows(|label| self.inputs.bad_rows(label));
        }
        self.observer.summary(&Summary {
            joins,
            undelivered: self.inputs.take_counts(Counts::take_undelivered),
            skipped: self
                .inputs
                .take_counts(|counts| std::mem::take(&mut counts.skipped_messages)),
            escaped_cells: self.formulas.take_unasked(),
            saves_late_rows: self.late.is_some(),
            remote_rows: rows.filter(|_| self.job.resources.cluster.is_some()),
        });
    }

    /// Tells what the reading of the inputs may have to do with the run's error.
    pub fn explain(&self, error: &DataFusionError) {
        for cause in self.inputs.explain(error) {
            self.observer.tell(Level::Cause, &cause);
        }
    }
}

fn is_live(input: &JobInput) -> bool {
    match Location::of(&input.location) {
        Location::Topic(_) => true,
        kind => kind == Location::Pipe && input.options.live,
    }
}

/// Everything that a job writes, for the check against its inputs. `format` is that of its output.
pub(crate) fn places_written(job: &Job, format: Format) -> Vec<OutputPlace> {
    let output = |option: &str, location: &str, format: Format| {
        let place = OutputPlace::new(option, location);
        match job.checkpoint {
            Some(_) if is_folder(location) => place.gaining(part_name(1, format.name())),
            Some(_) => place,
            None => place.replacing_an_input(job.outputs.force),
        }
    };
    let main = job.outputs.location.as_deref();
    let mut places = vec![main.map_or_else(OutputPlace::standard_output, |path| {
        output("`output`", path, format)
    })];
    places.extend(
        job.outputs
            .late
            .iter()
            .map(|path| output("`late`", path, Format::Parquet)),
    );
    places.extend(
        job.files_for_bad_rows()
            .into_iter()
            .map(|path| OutputPlace::new("`bad_rows`", path)),
    );
    places.extend(job.checkpoint.iter().map(|options| {
        OutputPlace::new("`checkpoint`", &options.folder).gaining(CURRENT.to_owned())
    }));
    places
}
