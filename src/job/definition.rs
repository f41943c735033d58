//! What a job is, as plain data: nothing is opened, read or checked until it is run.
//!
//! A front end fills in a [`Job`], and calls `run` on it. The query is either one join of two inputs, or a script of
//! SQL over named tables. All else is the same for both.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::engine::affordable_partitions;
use crate::sink::{Escaping, Format};
use crate::source::ReadOptions;
use crate::spec::{JoinKind, JoinOptions, PerSide};

const THREADS_UNDER_ANY_LIMIT: usize = 4;

#[derive(Default)]
pub(crate) struct Job {
    pub query: Query,
    pub outputs: Outputs,
    /// Only a join can have one.
    pub checkpoint: Option<CheckpointOptions>,
    pub resources: Limits,
    /// The zone of the whole run.
    pub timezone: Option<String>,
    /// Files that the job itself was read from, which no output may overwrite.
    pub defined_in: Vec<String>,
    /// Each join keeps a histogram of its gaps, for the summary.
    pub counts_gaps: bool,
    /// If a join over files has no pair, its inputs are read once more to find the likely cause.
    pub explains_no_match: bool,
}

pub(crate) enum Query {
    Join(Box<JoinQuery>),
    Script(Script),
}

impl Default for Query {
    fn default() -> Self {
        Self::Script(Script::default())
    }
}

/// Where an input is, and how the user wants it read.
#[derive(Clone)]
pub(crate) struct JobInput {
    pub location: String,
    pub options: ReadOptions,
}

/// One time join of two inputs.
pub(crate) struct JoinQuery {
    pub kind: JoinKind,
    pub options: JoinOptions,
    pub inputs: PerSide<JobInput>,
    pub shapes: PerSide<Shape>,
}

/// The SQL that is applied to one input before the join.
pub(crate) struct Shape {
    /// Only the rows that meet all of these are joined.
    pub conditions: Vec<String>,
    pub key: Terms,
    /// Two columns are a date and a time of day.
    pub time: Terms,
}

/// What a side's key or time is made of.
pub(crate) struct Terms {
    pub columns: Vec<String>,
    pub expressions: Vec<String>,
}

/// SQL statements, of which the last gives the output.
#[derive(Default)]
pub(crate) struct Script {
    pub text: String,
    pub tables: Vec<ScriptTable>,
}

pub(crate) struct ScriptTable {
    pub name: String,
    pub input: JobInput,
    /// The column that its joins take for its time.
    pub event_time: Option<String>,
    /// How far out of order that may be.
    pub lateness: Option<String>,
}

#[derive(Default)]
pub(crate) struct Outputs {
    /// `None` is standard output.
    pub location: Option<String>,
    /// Without one, the location decides.
    pub format: Option<Format>,
    /// Where the late and overflowed rows go.
    pub late: Option<String>,
    /// It lets an output overwrite or replace what would otherwise be refused.
    pub force: bool,
    pub escaping: Escaping,
    /// Settings for librdkafka, if the location is a topic.
    pub kafka: BTreeMap<String, String>,
}

/// Each option's values, under the name and in the text that a checkpoint stores.
pub(crate) type FixedOptions = BTreeMap<String, Vec<String>>;

#[derive(Clone)]
pub(crate) struct CheckpointOptions {
    pub folder: String,
    /// The time between saves.
    pub every: Duration,
    /// No more rows will come, so this run gives every row its status.
    pub finishes: bool,
    /// The options that must be the same in every run.
    pub fixed: FixedOptions,
}

/// What a job may use.
#[derive(Default)]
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
    pub fn inputs(&self) -> Vec<&JobInput> {
        match &self.query {
            Query::Join(join) => join.inputs.iter().collect(),
            Query::Script(script) => script.tables.iter().map(|table| &table.input).collect(),
        }
    }

    /// Every location that it reads.
    pub fn locations_read(&self) -> Vec<&str> {
        let inputs = self.inputs().into_iter().map(|input| &input.location);
        inputs.chain(&self.defined_in).map(String::as_str).collect()
    }

    /// The files for bad rows. Several inputs may share one.
    pub fn files_for_bad_rows(&self) -> BTreeSet<&str> {
        self.inputs()
            .into_iter()
            .filter_map(|input| input.options.bad_rows.as_deref())
            .collect()
    }
}
