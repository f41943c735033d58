//! One run of a job: its session, its open inputs, and whom it tells.
//!
//! Making a [`Run`] checks the outputs against the inputs, so no mistake there can cost a byte. Only then is
//! anything opened.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::Mutex;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::prelude::SessionContext;

use super::checkpoint::format::CURRENT;
use super::definition::Resuming;
use super::definition::{Job, JobInput};
use super::inputs::OpenInputs;
use super::late::LateOutput;
use super::metrics::scrape::Scrape;
use super::metrics::server::MetricsServer;
use super::observer::{Level, Observer};
use super::session::new_session;
use super::stall::FIRST_WARNING;
use super::summary::JobSummary;
use super::summary::{JoinSummary, Summary};
use crate::error::lock;
use crate::error::{ExpressionFailed, Overflow, find};
use crate::exec::Interrupt;
use crate::sink::{Format, Formulas, KafkaOutputs, Supervisor, empty_file, is_folder, part_name};
use crate::source::{Counts, Location, OpenedTable, OutputPlace, Start, check_outputs, name_of};
use crate::spec::Side;

const ROW_FAILS_A_JOB: &str = "a job keeps the expressions that it began with. To go on, mend that row in its input, or have its \
    cell read otherwise, as with `null`. For other expressions, start a new checkpoint";

#[derive(Clone)]
pub(crate) struct Run<'a> {
    pub job: &'a Job,
    pub ctx: SessionContext,
    /// Of the output.
    pub format: Format,
    pub formulas: Formulas,
    pub late: Option<LateOutput>,
    pub kafka: KafkaOutputs,
    pub inputs: Arc<OpenInputs>,
    pub metrics: Option<Arc<MetricsServer>>,
    /// What the last summary has said.
    pub outcome: Arc<Mutex<JobSummary>>,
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
        let format = format_of_output(job)?;
        check_resuming(job)?;
        check_outputs(&job.locations_read(), &places_written(job, format))?;

        let late = match &outputs.late {
            Some(path) => Some(LateOutput::new(path, format_at(path, job)?)),
            None => None,
        };
        let inputs = Arc::<OpenInputs>::default();
        let metrics = serve_metrics(job, &inputs, &*observer)?;
        let warned = Arc::clone(&observer);
        let supervisor = Supervisor {
            warn: Arc::new(move |text| warned.tell(Level::Warning, text)),
            interrupt: interrupt.clone(),
        };
        let topics = job.topics_written().map(str::to_owned).collect();
        Ok(Self {
            kafka: KafkaOutputs::new(outputs.kafka.clone(), topics, supervisor),
            ctx: new_session(job, late.clone()).await?,
            formulas: Formulas::default().escaping(outputs.escaping),
            inputs,
            metrics,
            outcome: Arc::default(),
            job,
            format,
            late,
            observer,
            interrupt,
        })
    }

    /// The same run in a fresh session, which holds nothing of an earlier plan.
    pub async fn in_new_session(&self) -> Result<Self> {
        Ok(Self {
            ctx: new_session(self.job, self.late.clone()).await?,
            ..self.clone()
        })
    }

    /// Empties the files for the bad rows of these inputs, to which their readers will append. Under a checkpoint they are
    /// outputs like any other.
    pub fn start_bad_rows(&self, inputs: &[&JobInput]) -> Result<()> {
        if self.job.saves() {
            return Ok(());
        }
        let is_live = self.job.resuming.follows || inputs.iter().any(|input| is_live(input));
        let may_overwrite = self.job.outputs.force || !is_live;
        self.job
            .files_for_bad_rows()
            .into_iter()
            .try_for_each(|file| empty_file(file, may_overwrite))
    }

    /// Wherever this table is that side of a join, the rows that it has set aside count as invalid. A checkpoint counts
    /// them itself.
    pub fn count_bad_rows(&self, side: Side, table: &str, opened: &OpenedTable) {
        if !self.job.saves() {
            self.inputs.count_bad_rows(side, table, opened);
        }
    }

    /// Opens an input, and tells what is guessed about it, now and while it is read.
    pub async fn open(&self, input: &JobInput, start: Start) -> Result<OpenedTable> {
        let opened = self.open_in_silence(input, start).await?;
        let observer = Arc::clone(&self.observer);
        opened.report.listen(move |guess| observer.guess(guess));
        Ok(opened)
    }

    pub async fn open_in_silence(&self, input: &JobInput, start: Start) -> Result<OpenedTable> {
        if let Some(table) = &input.table {
            return OpenedTable::given(table, &input.options);
        }
        let observer = Arc::clone(&self.observer);
        start
            .report
            .listen_for_waits(move |text| observer.tell(Level::Warning, text));
        let opening = OpenedTable::open_at(&self.ctx, &input.location, &input.options, start);
        let opened = tokio::select! {
            biased;
            opened = self.interrupt.unless_raised(opening) => opened?,
            never = self.explain_wait(input) => match never {},
        };
        self.inputs.add(&input.location, &opened);
        Ok(opened)
    }

    async fn explain_wait(
        &self,
        JobInput {
            location, options, ..
        }: &JobInput,
    ) -> Infallible {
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
            join.add_bad_rows(|_, label| self.inputs.bad_rows(label));
        }
        if let Some(join) = joins.first() {
            lock(&self.outcome).counts = join.counts;
        }
        self.observer.summary(&Summary {
            joins,
            undelivered: self.inputs.take_counts(Counts::take_undelivered),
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
        let is_of_a_row = find::<ExpressionFailed>(error).is_some()
            || find::<Overflow>(error).is_some()
            || matches!(error.find_root(), DataFusionError::ArrowError(..));
        if is_of_a_row && self.job.saves() {
            self.observer.tell(Level::Cause, ROW_FAILS_A_JOB);
        }
    }
}

/// The format that a location gets unless one is given.
fn format_at(location: &str, job: &Job) -> Result<Format> {
    match job.saves() {
        _ if Location::is_topic(location) => Ok(Format::Jsonl),
        true if is_folder(location) => Ok(Format::Parquet),
        _ => Format::of_path(location),
    }
}

fn format_of_output(job: &Job) -> Result<Format> {
    let location = job.outputs.location.as_deref();
    let Some(name) = &job.outputs.format else {
        return location.map_or(Ok(Format::Csv), |location| format_at(location, job));
    };
    match Format::named(name) {
        None => plan_err!(
            "`format` is '{name}', but must be one of {}",
            Format::NAMES.join(", ")
        ),
        Some(format)
            if location.is_some_and(Location::is_topic)
                && ![Format::Jsonl, Format::Avro].contains(&format) =>
        {
            plan_err!(
                "a Kafka topic gets one message for each row: leave out `format` for JSON, or give it avro"
            )
        }
        Some(format) => Ok(format),
    }
}

fn serve_metrics(
    job: &Job,
    inputs: &Arc<OpenInputs>,
    observer: &dyn Observer,
) -> Result<Option<Arc<MetricsServer>>> {
    let Some(address) = &job.metrics else {
        return Ok(None);
    };
    if job.resources.cluster.is_some() {
        return plan_err!(
            "`metrics` clashes with `cluster`, whose executors send their counts only at the end"
        );
    }
    let server = MetricsServer::start(address, Scrape::new(Arc::clone(inputs), job.saves()))?;
    observer.tell(
        Level::Note,
        &format!("the metrics are at http://{}/metrics", server.address),
    );
    Ok(Some(Arc::new(server)))
}

fn check_resuming(job: &Job) -> Result<()> {
    let Resuming {
        checkpoint,
        every,
        finishes,
        follows,
        accepts_gap,
    } = &job.resuming;
    let for_a_checkpoint = [
        ("finish", *finishes),
        ("accept_gap", *accepts_gap),
        ("checkpoint_every", every.is_some()),
    ];
    match for_a_checkpoint
        .iter()
        .find(|(_, is_given)| *is_given && checkpoint.is_none())
    {
        Some((option, _)) => plan_err!("`{option}` is for a job with a `checkpoint`"),
        None if *follows && *finishes => plan_err!(
            "`follow` waits for more rows, and `finish` says that none will come: give one of them"
        ),
        None if job.resources.cluster.is_some() && job.resuming.files_grow() => {
            plan_err!(
                "`{}` clashes with `cluster`",
                if job.saves() { "checkpoint" } else { "follow" }
            )
        }
        None => Ok(()),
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
        match job.resuming.checkpoint {
            Some(_) if is_folder(location) => place.gaining(part_name(1, format.name())),
            Some(_) => place,
            None => place.replacing_an_input(job.outputs.force),
        }
    };
    let mut places = match &job.outputs.location {
        Some(path) => vec![output("`output`", path, format)],
        None if job.outputs.keeps_rows => Vec::new(),
        None => vec![OutputPlace::standard_output()],
    };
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
    places.extend(
        job.resuming
            .checkpoint
            .iter()
            .map(|folder| OutputPlace::new("`checkpoint`", folder).gaining(CURRENT.to_owned())),
    );
    places
}
