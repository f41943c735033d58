//! Merges the input streams of both sides, and releases the rows that nothing still to come can precede.
//!
//! Only the stream that is furthest behind is read, so one that is ahead holds one batch at most,
//! beyond what its lateness asks for.
//!
//! ```text
//! Open ── silent for idle_timeout ──▶ Idle ── sends again ──▶ Open
//!   ╰───────────── input ends ──▶ Ended ◀──╯
//! ```
//!
//! While a stream is idle, the clock stops at the greatest time that a live stream has reached. A
//! static table says nothing about the present, however far its times run.
//!
//! In a resumable join a growing input does not end, but pauses. It goes on holding the clock back.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use tokio::time::{Instant, timeout_at};

use super::mode::InputMode;
use super::reorder_buffer::ReorderBuffer;
use super::stream::{InputStream, PreparedBatch};
use crate::columnar::{Position, SortColumns, concat};
use crate::engine::{Layout, OrderMethod, OrderedRows};
use crate::exec::checkpoint::replan::Replan;
use crate::exec::checkpoint::snapshot::Reading;
use crate::exec::checkpoint::snapshot::{StreamProgress, StreamSnapshot};
use crate::exec::watch::{Awaited, Watch};
use crate::spec::{JoinSpec, PerSide, Side};

/// About as many bytes as this many batches can hold are released at once.
const RELEASED_BATCHES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Open,
    Idle,
    Ended,
}

struct Input {
    stream: InputStream,
    side: Side,
    mode: InputMode,
    state: State,
    buffer: ReorderBuffer,
    watermark: i64,
    last_heard: Instant,
    read: StreamProgress,
    reading: Reading,
    /// Its stream has no more for this run, or for this plan, but it has not ended.
    is_paused: bool,
    /// It has ended only for one key, where one is joined after another.
    has_next_key: bool,
}

/// How an input of a resumable join starts.
pub(crate) struct Start {
    pub read: StreamProgress,
    pub watermark: i64,
    /// Prepared, and each in order.
    pub pending: Vec<RecordBatch>,
    pub reading: Reading,
}

/// The rows that are held for `lateness`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reordering {
    pub rows: usize,
    pub bytes: usize,
}

pub(crate) struct WatermarkMerge {
    /// At equal times, an earlier one goes first.
    inputs: Vec<Input>,
    layouts: PerSide<Arc<Layout>>,
    clock: Position,
    /// The furthest row of any live stream.
    reached: Position,
    idle_timeout: Option<Duration>,
    in_time_order: bool,
    /// Only a resumable join has one.
    replan: Option<Arc<Replan>>,
    batch_bytes: usize,
    watch: Watch,
}

impl WatermarkMerge {
    pub fn new(
        spec: &JoinSpec,
        layouts: PerSide<Arc<Layout>>,
        batch_bytes: usize,
        watch: Watch,
    ) -> Self {
        Self {
            inputs: Vec::new(),
            layouts,
            clock: Position::FIRST,
            reached: Position::FIRST,
            idle_timeout: spec.idle_timeout,
            in_time_order: spec.is_in_time_order(),
            replan: None,
            batch_bytes,
            watch,
        }
    }

    /// It loses ties against those that were added before it.
    pub fn add(&mut self, side: Side, mode: InputMode, stream: InputStream) {
        // Row numbers order one side's ties; between the sides, the stream does.
        let buffer = ReorderBuffer::new(
            SortColumns {
                tie: None,
                ..self.layouts[side].sort
            },
            self.inputs.len(),
        );
        let (state, watermark, last_heard) = (State::Open, i64::MIN, Instant::now());
        self.inputs.push(Input {
            stream,
            side,
            mode,
            state,
            buffer,
            watermark,
            last_heard,
            read: StreamProgress::default(),
            reading: Reading::Anew,
            is_paused: false,
            has_next_key: false,
        });
    }

    /// With a start for each input, in the order in which they were added.
    pub fn resume(&mut self, clock: Position, starts: Vec<Start>, replan: Arc<Replan>) {
        (self.clock, self.replan) = (clock, Some(replan));
        for (index, (input, start)) in self.inputs.iter_mut().zip(starts).enumerate() {
            (input.read, input.watermark, input.reading) =
                (start.read, start.watermark, start.reading);
            start
                .pending
                .into_iter()
                .for_each(|rows| input.buffer.push(rows));
            if input.mode.live {
                self.reached = self
                    .reached
                    .max(Position::in_source(start.read.newest().reached(), index));
            }
        }
    }

    /// After the end: if that was only the end of a key, starts over for the next, and says so.
    pub fn start_next_key(&mut self) -> bool {
        if !self.inputs.iter().any(|input| input.has_next_key) {
            return false;
        }
        self.clock = Position::FIRST;
        for input in &mut self.inputs {
            (input.state, input.watermark, input.has_next_key) = (State::Open, i64::MIN, false);
        }
        true
    }

    pub fn clock(&self) -> Position {
        self.clock
    }

    /// Whether it has released every row up to its clock. Only then can it be saved.
    pub fn is_drained(&self) -> bool {
        self.bytes_until(self.clock) == 0
    }

    /// Whether the clock cannot move until an input has grown.
    pub fn is_paused(&self) -> bool {
        let mut idle = self
            .inputs
            .iter()
            .filter(|input| input.state == State::Idle);
        match self.awaited() {
            Some(index) => self.inputs[index].is_paused,
            None => self.has_idle() && idle.all(|input| input.is_paused),
        }
    }

    pub fn must_replan(&self) -> bool {
        self.replan.as_ref().is_some_and(|replan| replan.is_asked())
    }

    /// Before a new plan: takes in all that the sources have given, unless they will give it again.
    pub async fn take_in_the_rest(&mut self) -> Result<()> {
        for index in 0..self.inputs.len() {
            while let input @ Input {
                is_paused: false,
                state: State::Open | State::Idle,
                ..
            } = &mut self.inputs[index]
                && input.reading != Reading::Anew
            {
                let received = input.stream.next().await;
                self.take(index, received)?;
            }
        }
        Ok(())
    }

    pub fn stream_snapshots(&self, side: Side) -> Result<Vec<StreamSnapshot>> {
        let saved = |input: &Input| {
            let pending = input
                .buffer
                .iter()
                .map(|rows| self.layouts[side].pending_rows(rows));
            Ok(StreamSnapshot {
                state: StreamProgress {
                    has_ended: input.state == State::Ended,
                    ..input.read
                },
                pending: pending.collect::<Result<_>>()?,
            })
        };
        self.inputs
            .iter()
            .filter(|input| input.side == side)
            .map(saved)
            .collect()
    }

    pub fn reordering(&self) -> Reordering {
        let inputs = self
            .inputs
            .iter()
            .filter(|input| matches!(input.mode.method, OrderMethod::Reorder(_)));
        Reordering {
            rows: inputs.clone().map(|input| input.buffer.rows()).sum(),
            bytes: inputs.map(|input| input.buffer.bytes()).sum(),
        }
    }

    pub fn watermark(&self, side: Side) -> Option<i64> {
        let open = self
            .inputs
            .iter()
            .filter(|input| input.side == side && input.state != State::Ended);
        open.map(|input| input.watermark)
            .min()
            .filter(|watermark| *watermark > i64::MIN)
    }

    /// Waits for one batch, or for a stream to fall idle, and releases what that makes final. If that
    /// is much, as at the end of a long `lateness`, it takes several calls. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Option<OrderedRows>> {
        if self.is_drained() {
            if self.inputs.iter().all(|input| input.state == State::Ended) {
                return Ok(None);
            }
            self.receive().await?;
            self.move_clock();
        }

        let mut budget = RELEASED_BATCHES * self.batch_bytes;
        let limit = self.limit_below(budget);
        let mut batches = PerSide::<Vec<RecordBatch>>::default();
        for input in &mut self.inputs {
            input
                .buffer
                .take_until(limit, &mut budget, &mut batches[input.side]);
        }
        let rows =
            PerSide::try_from_fn(|side| self.in_order(side, std::mem::take(&mut batches[side])))?;
        Ok(Some(OrderedRows {
            rows,
            watermark: limit.order,
        }))
    }

    fn move_clock(&mut self) {
        let behind = |index: usize| Position::in_source(self.inputs[index].watermark, index);
        let frontier = self.furthest_behind().map_or(Position::LAST, behind);
        let clock = self.clock.max(frontier.min(self.ceiling()));
        if std::mem::replace(&mut self.clock, clock).order < clock.order {
            self.watch.lock().awaited = None;
        }
    }

    fn bytes_until(&self, limit: Position) -> usize {
        self.inputs
            .iter()
            .map(|input| input.buffer.bytes_until(limit))
            .sum()
    }

    /// The furthest position, up to the clock, whose rows take less than `budget`. If even those of the
    /// first time take more, it is that time: the streams and their batches stand in the order of its ties.
    fn limit_below(&self, budget: usize) -> Position {
        if self.bytes_until(self.clock) < budget {
            return self.clock;
        }

        let (mut first_too_far, mut latest) = (i64::MIN, self.clock.order);
        while first_too_far < latest {
            let middle = ((i128::from(first_too_far) + i128::from(latest)) >> 1) as i64;
            if self.bytes_until(Position::end_of(middle)) < budget {
                first_too_far = middle + 1
            } else {
                latest = middle
            }
        }
        let before = first_too_far.checked_sub(1).map(Position::end_of);
        before
            .filter(|before| self.bytes_until(*before) > 0)
            .unwrap_or(self.clock.min(Position::end_of(first_too_far)))
    }

    fn furthest_behind(&self) -> Option<usize> {
        let open = (0..self.inputs.len()).filter(|index| self.inputs[*index].state == State::Open);
        open.min_by_key(|index| self.inputs[*index].watermark)
    }

    fn has_idle(&self) -> bool {
        self.inputs.iter().any(|input| input.state == State::Idle)
    }

    /// How far the clock may go.
    fn ceiling(&self) -> Position {
        if !self.has_idle() {
            return Position::LAST;
        }
        // Rows at that very time leave too, but the clock passes no stream's turn without need.
        let time = self.reached.order;
        let has_turn = |input: &Input| {
            input
                .buffer
                .rows_at(time)
                .any(|rows| self.layouts[input.side].any_can_match(&rows))
        };
        let last_turn = self.inputs.iter().rposition(has_turn);
        last_turn.map_or(self.reached, |index| {
            self.reached.max(Position::in_source(time, index))
        })
    }

    fn in_order(&self, side: Side, mut batches: Vec<RecordBatch>) -> Result<Option<RecordBatch>> {
        if batches.len() > 1 {
            return concat(&self.layouts[side].sort.sort(batches)?).map(Some);
        }
        Ok(batches.pop())
    }

    /// The input that the clock waits for.
    fn awaited(&self) -> Option<usize> {
        let is_needed =
            |index: &usize| !self.has_idle() || self.inputs[*index].watermark <= self.reached.order;
        self.furthest_behind().filter(is_needed)
    }

    async fn receive(&mut self) -> Result<()> {
        let behind = self.awaited();
        self.note_awaited(behind);
        let may_idle = behind
            .filter(|index| self.inputs[*index].mode.live)
            .zip(self.idle_timeout);
        let deadline = may_idle.and_then(|(index, timeout)| {
            Some((index, self.inputs[index].last_heard.checked_add(timeout)?))
        });

        let received = poll_fn(|cx| {
            let idle = (0..self.inputs.len()).filter(|index| {
                self.inputs[*index].state == State::Idle && !self.inputs[*index].is_paused
            });
            for index in idle.chain(behind).collect::<Vec<_>>() {
                if let Poll::Ready(batch) = self.inputs[index].stream.poll_next(cx) {
                    return Poll::Ready((index, batch));
                }
            }
            Poll::Pending
        });
        // Unconstrained, so that a spent scheduling budget is never mistaken for silence.
        let received = tokio::task::coop::unconstrained(received);
        let (index, batch) = match deadline {
            None => received.await,
            Some((silent, deadline)) => match timeout_at(deadline, received).await {
                Ok(received) => received,
                Err(_) => {
                    self.inputs[silent].state = State::Idle;
                    return Ok(());
                }
            },
        };

        self.take(index, batch)
    }

    fn take(&mut self, index: usize, received: Result<Option<PreparedBatch>>) -> Result<()> {
        match (received, &self.replan) {
            (Ok(Some(batch)), _) => self.buffer(index, batch)?,
            (Ok(None), _) => self.end(index),
            (Err(error), Some(replan)) if Replan::caused(&error) => {
                replan.ask();
                (self.inputs[index].is_paused, self.inputs[index].state) = (true, State::Open);
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }

    fn end(&mut self, index: usize) {
        let input = &mut self.inputs[index];
        input.is_paused = input.reading == Reading::ToAPause;
        input.state = match input.is_paused {
            false => State::Ended,
            // A partition that has nothing more is as silent as it can be.
            true if input.mode.live && self.idle_timeout.is_some() => State::Idle,
            true => State::Open,
        };
    }

    fn note_awaited(&self, behind: Option<usize>) {
        let input = behind
            .map(|index| &self.inputs[index])
            .filter(|input| input.mode.live);
        let mut watched = self.watch.lock();
        let since = watched
            .awaited
            .map_or_else(std::time::Instant::now, |awaited| awaited.since);
        watched.awaited = input.map(|input| Awaited {
            side: input.side,
            since,
            held_rows: input.buffer.rows(),
        });
    }

    fn buffer(
        &mut self,
        index: usize,
        PreparedBatch {
            mut rows,
            watermark,
            newest,
            source_rows,
            ends_key,
        }: PreparedBatch,
    ) -> Result<()> {
        let input = &mut self.inputs[index];
        if ends_key {
            (input.state, input.has_next_key) = (State::Ended, true);
            return Ok(());
        }
        if input.mode.live {
            self.reached = self
                .reached
                .max(Position::in_source(newest.reached(), index));
        }
        input.read.rows += source_rows as u64;
        self.watch.lock().taken_rows[input.side] += rows.num_rows();
        (input.read.newest, input.read.leap) = (newest.time, newest.leap);
        // While the stream was idle, or before a topic had it, the clock may have passed some of its rows.
        let may_be_passed =
            self.replan.is_some() || (input.mode.live && self.idle_timeout.is_some());
        if may_be_passed && self.in_time_order {
            let layout = &self.layouts[input.side];
            let before_clock = Position {
                tie: self.clock.tie - 1,
                ..self.clock
            };
            let passed = layout.sort.count_until(&rows, index, before_clock);
            if passed > 0 {
                rows = layout.with_late_start(rows, passed)?;
            }
        }

        (input.state, input.watermark, input.last_heard) = (State::Open, watermark, Instant::now());
        if rows.num_rows() > 0 {
            input.buffer.push(rows);
        }
        input.buffer.tidy(self.batch_bytes)
    }
}
