//! How a program puts a [`Job`] together and runs it.
//!
//! Each method is a flag of the command, under the same name. Nothing is checked until the job is run. What the command
//! would print goes to the `log` crate.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;

use super::definition::{Job, JobInput, JoinQuery, Query, Script, ScriptTable, Shape, Terms};
use super::observer::{Level, Observer};
use super::summary::{JobSummary, Summary};
use crate::exec::Interrupt;
use crate::plan::EventTime;
use crate::source::{Guess, ReadOptions};
use crate::spec::{JoinKind, JoinOptions, PerSide};

impl JobInput {
    /// A file, a folder, a glob or a `kafka://` topic, with options for reading it.
    pub fn new(location: impl Into<String>, options: ReadOptions) -> Self {
        Self {
            location: location.into(),
            options,
            table: None,
        }
    }
}

impl<Location: Into<String>> From<Location> for JobInput {
    fn from(location: Location) -> Self {
        Self::new(location, ReadOptions::new())
    }
}

impl Job {
    /// One time join of two inputs, as a join command runs it.
    pub fn join(
        kind: JoinKind,
        a: impl Into<JobInput>,
        b: impl Into<JobInput>,
        options: JoinOptions,
    ) -> Self {
        let shapes = PerSide::from_fn(|side| {
            let terms = |role| Terms {
                columns: options.texts_for(side, role).to_vec(),
                expressions: Vec::new(),
            };
            Shape {
                conditions: Vec::new(),
                key: terms("key"),
                time: terms("time"),
                end: terms("end"),
            }
        });
        Self::new(Query::Join(Box::new(JoinQuery {
            kind,
            options,
            inputs: PerSide::new(a.into(), b.into()),
            shapes,
        })))
    }

    /// SQL over named tables, as `timejoin sql` runs it. To be resumed, it must be one query of one time join, with
    /// only row-by-row steps above and below that. A name in single quotes, as in `FROM 'clicks.csv'`, is a location.
    pub fn sql(
        query: impl Into<String>,
        tables: impl IntoIterator<Item = (impl Into<String>, impl Into<JobInput>)>,
    ) -> Self {
        let tables = tables
            .into_iter()
            .map(|(name, input)| ScriptTable::new(name.into(), input.into()))
            .collect();
        Self::new(Query::Script(Script {
            text: query.into(),
            tables,
            reading: Box::default(),
        }))
    }

    /// Declares the event time of one of the tables of [`sql`](Self::sql). With a lateness, the table may grow.
    pub fn event_time(mut self, table: &str, time: EventTime) -> Self {
        if let Query::Script(script) = &mut self.query
            && let Some(table) = script.tables.iter_mut().find(|own| own.name == table)
        {
            (table.event_time, table.lateness) =
                (Some(time.column), time.lateness.map(|length| length.0));
        }
        self
    }

    /// A file in the format that its extension names, a `kafka://` topic, or with a checkpoint a folder such as `out/`.
    /// The default is CSV on standard output.
    pub fn output(mut self, location: impl Into<String>) -> Self {
        self.outputs.location = Some(location.into());
        self
    }

    /// The output's format, by a name such as "jsonl" or "avro", where its location does not say it.
    pub fn format(mut self, name: impl Into<String>) -> Self {
        self.outputs.format = Some(name.into());
        self
    }

    /// The schema registry, for a topic that is written in the [`format`](Self::format) "avro".
    #[cfg(feature = "kafka")]
    pub fn kafka_registry(self, url: impl Into<String>) -> Self {
        self.kafka_config(crate::source::REGISTRY_URL, url)
    }

    /// A setting for librdkafka or the schema registry, for the outputs that are topics.
    #[cfg(feature = "kafka")]
    pub fn kafka_config(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.outputs.kafka.insert(name.into(), value.into());
        self
    }

    /// Saves the late and overflowed rows in this file or topic, with all their columns.
    pub fn late(mut self, location: impl Into<String>) -> Self {
        self.outputs.late = Some(location.into());
        self
    }

    /// Lets a live run or a new checkpoint overwrite its files.
    pub fn force(mut self, value: bool) -> Self {
        self.outputs.force = value;
        self
    }

    /// Keeps the job's state in this folder, so that the next run goes on where this one stops.
    pub fn checkpoint(mut self, folder: impl Into<String>) -> Self {
        self.resuming.checkpoint = Some(folder.into());
        self
    }

    /// How often a running job saves. The default is ten seconds.
    pub fn checkpoint_every(mut self, interval: Duration) -> Self {
        self.resuming.every = Some(interval);
        self
    }

    /// Ends the job: no more rows will come, so every row gets its status.
    pub fn finish(mut self, value: bool) -> Self {
        self.resuming.finishes = value;
        self
    }

    /// At the end of its files, the job waits for more. See [`run_until`](Self::run_until).
    pub fn follow(mut self, value: bool) -> Self {
        self.resuming.follows = value;
        self
    }

    /// Goes on past rows that are gone from an input or an output, and warns of them.
    pub fn accept_gap(mut self, value: bool) -> Self {
        self.resuming.accepts_gap = value;
        self
    }

    /// The zone of the whole run: of times without one, of calendar functions and of tumbling windows.
    pub fn timezone(mut self, zone: impl Into<String>) -> Self {
        self.timezone = Some(zone.into());
        self
    }

    /// Serves Prometheus metrics at this address, such as "127.0.0.1:9464", while the job runs.
    pub fn metrics(mut self, address: impl Into<String>) -> Self {
        self.metrics = Some(address.into());
        self
    }

    /// Sorts and waiting rows spill to disk past so many bytes.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.resources.memory_limit = Some(bytes);
        self
    }

    /// Runs it to its end or, under a checkpoint, to its next pause.
    ///
    /// # Errors
    ///
    /// For a mistake in the job, for bad data, and for anything that would lose or repeat rows. The message names the
    /// way on. The last checkpoint then still stands.
    pub async fn run(&self) -> Result<JobSummary> {
        self.run_until(std::future::pending()).await
    }

    /// Like [`run`](Self::run), but once `stop` is ready, as on Ctrl-C, the job saves and returns.
    ///
    /// # Errors
    ///
    /// Also if it is stopped before it has begun, or while it runs over files without a checkpoint.
    pub async fn run_until(&self, stop: impl Future<Output = ()>) -> Result<JobSummary> {
        let interrupt = Interrupt::default();
        let running = self.run_for(Arc::new(Log), &interrupt);
        interrupt.raised_by(stop, running).await
    }
}

/// Passes what a job has to say to the `log` crate.
struct Log;

impl Observer for Log {
    /// The reader logs them by itself.
    fn guess(&self, _: &Guess) {}

    fn tell(&self, level: Level, text: &str) {
        match level {
            Level::Warning | Level::Cause => log::warn!("{text}"),
            Level::Note | Level::Outcome => log::info!("{text}"),
        }
    }

    fn summary(&self, summary: &Summary) {
        summary
            .warnings_of_losses()
            .for_each(|warning| log::warn!("{warning}"));
    }
}
