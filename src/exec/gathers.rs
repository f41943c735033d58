//! Gathers decided rows in tasks of their own, and gives the batches back in order.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::physical_plan::metrics::Time;

use super::off_runtime::result_of;
use crate::engine::DecidedRows;

/// Fewer rows are copied sooner than a task is started.
const FEWEST_ROWS_FOR_A_TASK: usize = 512;

enum Gathering {
    Done(Result<Vec<RecordBatch>>),
    Running(SpawnedTask<Result<Vec<RecordBatch>>>),
}

pub(super) struct Gathers {
    queue: VecDeque<Gathering>,
    /// With one, the join does its own gathering.
    most_at_once: usize,
    compute: Time,
}

impl Gathers {
    pub fn new(most_at_once: usize, compute: Time) -> Self {
        Self { queue: VecDeque::new(), most_at_once, compute }
    }

    pub fn start(&mut self, rows: DecidedRows) {
        let is_worth_a_task = self.most_at_once > 1 && rows.len() >= FEWEST_ROWS_FOR_A_TASK;
        let (reads_disk, compute) = (rows.reads_disk(), self.compute.clone());
        let gather = move || {
            let _timer = compute.timer();
            rows.gather()
        };
        self.queue.push_back(match (reads_disk, is_worth_a_task) {
            (true, _) => Gathering::Running(SpawnedTask::spawn_blocking(gather)),
            (false, true) => Gathering::Running(SpawnedTask::spawn(async { gather() })),
            (false, false) => Gathering::Done(gather()),
        });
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
        batches.inspect_err(|_| self.queue.clear())
    }
}
