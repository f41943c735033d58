//! Gathers decided rows in tasks of their own, and gives the batches back in order.
//!
//! Copying payloads is most of the work in a wide join, and the engine has just one thread. The queue is short, so a
//! slow reader of the output stops the engine too.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::physical_plan::metrics::Time;

use crate::engine::DecidedRows;
use crate::exec::off_runtime::result_of;

/// Waking another thread is dear, so a task gets about this much to copy, if that much comes at once.
const TASK_BYTES: usize = 1 << 20;
const MOST_PARTS: usize = 16;
/// How many batches of input may go by while decided rows wait for more to join them.
const MOST_INPUTS_WAITED: usize = 16;
/// Less is copied sooner than a task is started.
const LEAST_TASK_BYTES: usize = 16 << 10;

enum Gathering {
    Done(Result<Vec<RecordBatch>>),
    Running(SpawnedTask<Result<Vec<RecordBatch>>>),
}

pub(crate) struct Gathers {
    /// For the next task.
    collected: Vec<DecidedRows>,
    inputs_waited: usize,
    queue: VecDeque<Gathering>,
    /// With one, the join does its own gathering.
    most_at_once: usize,
    compute: Time,
}

impl Gathers {
    pub fn new(most_at_once: usize, compute: Time) -> Self {
        Self {
            collected: Vec::new(),
            inputs_waited: 0,
            queue: VecDeque::new(),
            most_at_once,
            compute,
        }
    }

    pub fn add(&mut self, rows: DecidedRows) {
        self.collected.push(rows);
        if self.most_at_once == 1
            || self.collected.len() == MOST_PARTS
            || self.collected_bytes() >= TASK_BYTES
        {
            self.start();
        }
    }

    /// Rare rows must leave even if the inputs are always ready.
    pub fn note_input(&mut self) {
        self.inputs_waited += usize::from(self.has_unstarted());
        if self.inputs_waited >= MOST_INPUTS_WAITED {
            self.start();
        }
    }

    /// Starts on the rows that have been added. They keep their batches in memory until it is done.
    pub fn start(&mut self) {
        self.inputs_waited = 0;
        if self.collected.is_empty() {
            return;
        }
        let is_worth_a_task = self.most_at_once > 1 && self.collected_bytes() >= LEAST_TASK_BYTES;
        let reads_disk = self.collected.iter().any(DecidedRows::reads_disk);

        let (parts, compute) = (std::mem::take(&mut self.collected), self.compute.clone());
        let gather = move || {
            let _timer = compute.timer();
            Ok(parts
                .into_iter()
                .map(DecidedRows::gather)
                .collect::<Result<Vec<_>>>()?
                .concat())
        };
        self.queue.push_back(match (reads_disk, is_worth_a_task) {
            (true, _) => Gathering::Running(SpawnedTask::spawn_blocking(gather)),
            (false, true) => Gathering::Running(SpawnedTask::spawn(async { gather() })),
            (false, false) => Gathering::Done(gather()),
        });
    }

    fn collected_bytes(&self) -> usize {
        self.collected.iter().map(DecidedRows::bytes).sum()
    }

    pub fn has_unstarted(&self) -> bool {
        !self.collected.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= self.most_at_once
    }

    /// The batches of the oldest gather. After an error there are no more. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Vec<RecordBatch>> {
        let batches = match self.queue.front_mut() {
            Some(Gathering::Running(task)) => result_of(task.await),
            Some(Gathering::Done(batches)) => std::mem::replace(batches, Ok(Vec::new())),
            None => Ok(Vec::new()),
        };
        self.queue.pop_front();
        if batches.is_err() {
            self.queue.clear();
            self.collected.clear();
        }
        batches
    }
}
