//! What a job is, as plain data: nothing is opened, read or checked until it is run.
//!
//! A front end fills in a [`Job`], and calls `run` on it. The query is either one join of two inputs, or a script of
//! SQL over named tables. All else is the same for both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use datafusion::catalog::TableProvider;

use crate::engine::affordable_partitions;
use crate::sink::Escaping;
use crate::source::Location;
use crate::source::ReadOptions;
use crate::spec::{JoinKind, JoinOptions, PerSide};

const THREADS_UNDER_ANY_LIMIT: usize = 4;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 86_400);

/// A query over files or topics, with its output, that can stop and go on.
///
/// With a [`checkpoint`](Self::checkpoint), its runs together write exactly the rows of one run over all the data,
/// however often it is paused or killed, and while its inputs grow, widen and are rotated. It is the same job that the
/// command runs, and either can go on from the other's checkpoint.
///
/// ```
/// use datafusion_timejoin::{Job, JoinKind, JoinOptions};
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let [state, pairs] = ["state", "pairs.csv"].map(|name| folder.path().join(name).display().to_string());
/// let options = JoinOptions::new().key("dest").time("scheduled").within("15m").lateness("1d");
/// let job = Job::join(JoinKind::Window, "data/flights/jfk.csv", "data/flights/lga.csv", options)
///     .output(pairs)
///     .checkpoint(state);
///
/// // The end of the files is a pause, and the next run reads only what they have gained.
/// assert!(job.run().await?.waiting() > 0);
/// assert_eq!(job.finish(true).run().await?.waiting(), 0);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Job {
    pub(crate) query: Query,
    pub(crate) outputs: Outputs,
    pub(crate) resuming: Resuming,
    pub(crate) resources: Limits,
    /// The zone of the whole run.
    pub(crate) timezone: Option<String>,
    /// Where it serves its metrics.
    pub(crate) metrics: Option<String>,
    /// Files that the job itself was read from, which no output may overwrite.
    pub(crate) defined_in: Vec<String>,
    /// Each join keeps a histogram of its gaps, for the summary.
    pub(crate) counts_gaps: bool,
    /// If a join over files has no pair, its inputs are read once more to find the likely cause.
    pub(crate) explains_no_match: bool,
    /// Nobody is shown its summary.
    pub(crate) is_quiet: bool,
}

#[derive(Clone)]
pub(crate) enum Query {
    Join(Box<JoinQuery>),
    Script(Script),
}

/// An input of a [`Job`]: where it is, and how it is read. A location alone converts into one.
#[derive(Debug, Clone)]
pub struct JobInput {
    pub(crate) location: String,
    pub(crate) options: ReadOptions,
    /// A table that the caller holds. The location is then empty.
    pub(crate) table: Option<Arc<dyn TableProvider>>,
}

impl JobInput {
    /// Whether it is read as it arrives, if its join streams it.
    pub(crate) fn can_be_live(&self) -> bool {
        matches!(
            Location::of(&self.location),
            Location::Pipe | Location::Topic(_)
        )
    }
}

/// One time join of two inputs.
#[derive(Clone)]
pub(crate) struct JoinQuery {
    pub kind: JoinKind,
    pub options: JoinOptions,
    pub inputs: PerSide<JobInput>,
    pub shapes: PerSide<Shape>,
}

/// The SQL that is applied to one input before the join.
#[derive(Clone, Default)]
pub(crate) struct Shape {
    /// Only the rows that meet all of these are joined.
    pub conditions: Vec<String>,
    pub key: Terms,
    /// Two columns are a date and a time of day.
    pub time: Terms,
    pub end: Terms,
}

/// What a side's key, time or end is made of.
#[derive(Clone, Default)]
pub(crate) struct Terms {
    pub columns: Vec<String>,
    pub expressions: Vec<String>,
}

/// SQL statements, of which the last gives the output.
#[derive(Clone, Default)]
pub(crate) struct Script {
    pub text: String,
    pub tables: Vec<ScriptTable>,
    /// For the files that its text names in quotes.
    pub reading: Box<ReadOptions>,
}

#[derive(Clone)]
pub(crate) struct ScriptTable {
    pub name: String,
    pub input: JobInput,
    /// The column that its joins take for its time.
    pub event_time: Option<String>,
    /// How far out of order that may be.
    pub lateness: Option<String>,
}

impl ScriptTable {
    pub fn new(name: String, input: JobInput) -> Self {
        Self {
            name,
            input,
            event_time: None,
            lateness: None,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Outputs {
    /// `None` is standard output.
    pub location: Option<String>,
    /// The rows go to the observer, in place of standard output.
    pub keeps_rows: bool,
    /// By its name. Without one, the location decides.
    pub format: Option<String>,
    /// Where the late and overflowed rows go.
    pub late: Option<String>,
    /// It lets an output overwrite or replace what would otherwise be refused.
    pub force: bool,
    pub escaping: Escaping,
    /// Settings for librdkafka, for the outputs that are topics.
    pub kafka: BTreeMap<String, String>,
}

/// How a job goes on from earlier runs, and how this one ends.
#[derive(Clone, Default)]
pub(crate) struct Resuming {
    /// The folder.
    pub checkpoint: Option<String>,
    pub every: Option<Duration>,
    /// No more rows will come, so this run gives every row its status.
    pub finishes: bool,
    /// At the end of its files it waits for more.
    pub follows: bool,
    /// It goes on past rows that are gone.
    pub accepts_gap: bool,
}

impl Resuming {
    /// Whether its files may grow. Its query must then be one that can be resumed.
    pub fn files_grow(&self) -> bool {
        self.checkpoint.is_some() || self.follows
    }
}

/// What a job may use.
#[derive(Clone, Default)]
pub(crate) struct Limits {
    /// The default is one for each core.
    pub threads: Option<usize>,
    pub batch_size: Option<usize>,
    pub memory_limit: Option<usize>,
    /// The address of a scheduler, on whose cluster the query runs.
    pub cluster: Option<String>,
}

impl Limits {
    /// Those that were asked for, as far as the memory limit has room for them. Each thread has buffers that no pool
    /// counts: in the allocator, and in DataFusion's own scans and shuffles.
    pub fn usable_threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        // For a cluster they are its partitions.
        let limit = self.memory_limit.filter(|_| self.cluster.is_none());
        let affordable = affordable_partitions(limit).max(THREADS_UNDER_ANY_LIMIT);
        self.threads.unwrap_or_else(cores).min(affordable)
    }
}

impl Job {
    pub(crate) fn new(query: Query) -> Self {
        Self {
            query,
            outputs: Outputs::default(),
            resuming: Resuming::default(),
            resources: Limits::default(),
            timezone: None,
            metrics: None,
            defined_in: Vec::new(),
            counts_gaps: false,
            explains_no_match: false,
            is_quiet: false,
        }
    }

    pub(crate) fn saves(&self) -> bool {
        self.resuming.checkpoint.is_some()
    }

    /// The time between saves. `None` without a checkpoint.
    pub(crate) fn save_interval(&self) -> Option<Duration> {
        // All the rows between two saves are one transaction, which must be short.
        let longest = match self.topics_written().next() {
            Some(_) => DEFAULT_INTERVAL,
            None => LONGEST_INTERVAL,
        };
        let every = self.resuming.every.unwrap_or(DEFAULT_INTERVAL);
        self.saves().then(|| every.min(longest))
    }

    /// Every location that it writes rows to.
    pub(crate) fn locations_written(&self) -> impl Iterator<Item = &str> {
        let outputs = self.outputs.location.iter().chain(&self.outputs.late);
        outputs.map(String::as_str).chain(self.files_for_bad_rows())
    }

    /// What follows `kafka://` in those that are topics.
    pub(crate) fn topics_written(&self) -> impl Iterator<Item = &str> {
        self.locations_written()
            .filter_map(|location| match Location::of(location) {
                Location::Topic(address) => Some(address),
                _ => None,
            })
    }

    pub(crate) fn inputs(&self) -> Vec<&JobInput> {
        match &self.query {
            Query::Join(join) => join.inputs.iter().collect(),
            Query::Script(script) => script.tables.iter().map(|table| &table.input).collect(),
        }
    }

    /// Every location that it reads.
    pub(crate) fn locations_read(&self) -> Vec<&str> {
        let located = self
            .inputs()
            .into_iter()
            .filter(|input| input.table.is_none());
        let inputs = located.map(|input| &input.location);
        inputs.chain(&self.defined_in).map(String::as_str).collect()
    }

    /// The files for bad rows. Several inputs may share one.
    pub(crate) fn files_for_bad_rows(&self) -> BTreeSet<&str> {
        self.inputs()
            .into_iter()
            .filter_map(|input| input.options.bad_rows.as_deref())
            .collect()
    }
}
