//! Merges the lanes of both sides into steps: rows that nothing still to come can precede.
//!
//! Only the lane that is furthest behind is read, so a lane that is ahead holds one piece at most,
//! beyond what its lateness asks for.
//!
//! ```text
//! Open ── silent for idle_timeout ──▶ Idle ── sends again ──▶ Open
//!   ╰───────────── input ends ──▶ Ended ◀──╯
//! ```
//!
//! While a lane is idle, the clock stops at the greatest time that a live lane has reached. A static
//! table says nothing about the present, however far its times run.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch, UInt8Array};
use arrow::datatypes::UInt8Type;
use datafusion::common::Result;
use tokio::time::{Instant, timeout_at};

use super::mode::{InputMode, OrderMethod};
use super::reorder_buffer::{FIRST, LAST, Position, ReorderBuffer};
use super::stream::{InputStream, PreparedBatch};
use crate::columnar::concat;
use crate::engine::layout::ColumnRole;
use crate::engine::prepare::{CAN_MATCH, FATE_LATE};
use crate::exec::stream::Run;
use crate::exec::watch::Awaited;
use crate::spec::Side;

/// A step holds about as many bytes as this many batches can.
const STEP_BATCHES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Open,
    Idle,
    Ended,
}

struct Track {
    lane: InputStream,
    side: Side,
    reading: InputMode,
    state: State,
    held: ReorderBuffer,
    floor: i64,
    last_heard: Instant,
}

pub(crate) struct Step {
    pub rows: [Option<RecordBatch>; 2],
    /// No row of a later step has an order below this.
    pub clock: i64,
}

pub(crate) struct WatermarkMerge {
    run: Arc<Run>,
    /// At equal times, an earlier track goes first.
    tracks: Vec<Track>,
    clock: Position,
    /// The furthest row of any live lane.
    reached: Position,
    idle_timeout: Option<Duration>,
}

impl WatermarkMerge {
    pub fn new(run: Arc<Run>, lanes: Vec<(Side, InputMode, InputStream)>) -> Self {
        let track = |(index, (side, reading, lane)): (usize, (Side, InputMode, InputStream))| {
            // Row numbers order one side's ties; between the sides, the track does.
            let sort = crate::columnar::SortColumns { tie: None, ..run.layouts[side as usize].sort };
            let held = ReorderBuffer::new(sort, index);
            Track {
                lane,
                side,
                reading,
                state: State::Open,
                held,
                floor: i64::MIN,
                last_heard: Instant::now(),
            }
        };
        let tracks = lanes.into_iter().enumerate().map(track).collect();
        Self { tracks, clock: FIRST, reached: FIRST, idle_timeout: run.typed.spec.idle_timeout, run }
    }

    /// The rows held for `lateness`, and their bytes.
    pub fn reordering(&self) -> (usize, usize) {
        let tracks =
            self.tracks.iter().filter(|track| matches!(track.reading.method, OrderMethod::Reorder(_)));
        tracks.fold((0, 0), |(rows, bytes), track| (rows + track.held.rows(), bytes + track.held.bytes()))
    }

    pub fn watermark(&self, side: Side) -> Option<i64> {
        let open = self.tracks.iter().filter(|track| track.side == side && track.state != State::Ended);
        open.map(|track| track.floor).min().filter(|floor| *floor > i64::MIN)
    }

    /// Waits for one piece, or for a lane to fall idle, and releases what that makes final. If that
    /// is much, as at the end of a long `lateness`, it takes several steps.
    pub async fn next(&mut self) -> Result<Option<Step>> {
        if self.bytes_until(self.clock) == 0 {
            if self.tracks.iter().all(|track| track.state == State::Ended) {
                return Ok(None);
            }
            self.receive().await?;
            self.move_clock();
        }

        let mut budget = STEP_BATCHES * self.run.thresholds.batch_bytes;
        let limit = self.limit_below(budget);
        let mut pieces = [Vec::new(), Vec::new()];
        for track in &mut self.tracks {
            track.held.take_until(limit, &mut budget, &mut pieces[track.side as usize]);
        }
        let [a, b] = Side::BOTH.map(|side| self.in_order(side, std::mem::take(&mut pieces[side as usize])));
        Ok(Some(Step { rows: [a?, b?], clock: limit.0 }))
    }

    fn move_clock(&mut self) {
        let frontier = self.furthest_behind().map_or(LAST, |index| (self.tracks[index].floor, index as i64));
        let clock = self.clock.max(frontier.min(self.ceiling()));
        if std::mem::replace(&mut self.clock, clock).0 < clock.0 {
            self.run.watch.lock().awaited = None;
        }
    }

    fn bytes_until(&self, limit: Position) -> usize {
        self.tracks.iter().map(|track| track.held.bytes_until(limit)).sum()
    }

    /// The furthest position, up to the clock, whose rows take less than `budget`. If even those of the
    /// first time take more, it is that time: the tracks and their pieces stand in the order of its ties.
    fn limit_below(&self, budget: usize) -> Position {
        if self.bytes_until(self.clock) < budget {
            return self.clock;
        }
        let (mut first_too_far, mut latest) = (i64::MIN, self.clock.0);
        while first_too_far < latest {
            let middle = ((i128::from(first_too_far) + i128::from(latest)) >> 1) as i64;
            if self.bytes_until((middle, i64::MAX)) < budget {
                first_too_far = middle + 1
            } else {
                latest = middle
            }
        }
        let before = first_too_far.checked_sub(1).map(|time| (time, i64::MAX));
        before
            .filter(|before| self.bytes_until(*before) > 0)
            .unwrap_or(self.clock.min((first_too_far, i64::MAX)))
    }

    fn furthest_behind(&self) -> Option<usize> {
        let open = (0..self.tracks.len()).filter(|index| self.tracks[*index].state == State::Open);
        open.min_by_key(|index| self.tracks[*index].floor)
    }

    fn has_idle(&self) -> bool {
        self.tracks.iter().any(|track| track.state == State::Idle)
    }

    /// How far the clock may go.
    fn ceiling(&self) -> Position {
        if !self.has_idle() {
            return LAST;
        }
        // Rows at that very time leave too, but the clock passes no lane's turn without need.
        let (time, _) = self.reached;
        let last_turn = self.tracks.iter().rposition(|track| {
            let place = self.run.layouts[track.side as usize].place(ColumnRole::Fate);
            track
                .held
                .rows_at(time)
                .any(|rows| rows.column(place).as_primitive::<UInt8Type>().values().contains(&CAN_MATCH))
        });
        last_turn.map_or(self.reached, |index| self.reached.max((time, index as i64)))
    }

    fn in_order(&self, side: Side, mut pieces: Vec<RecordBatch>) -> Result<Option<RecordBatch>> {
        if pieces.len() > 1 {
            return concat(&self.run.layouts[side as usize].sort.sort(pieces)?).map(Some);
        }
        Ok(pieces.pop())
    }

    async fn receive(&mut self) -> Result<()> {
        let behind = self
            .furthest_behind()
            .filter(|index| !self.has_idle() || self.tracks[*index].floor <= self.reached.0);
        self.note_awaited(behind);
        let may_idle = behind.filter(|index| self.tracks[*index].reading.live).zip(self.idle_timeout);
        let deadline = may_idle
            .and_then(|(index, timeout)| Some((index, self.tracks[index].last_heard.checked_add(timeout)?)));
        let received = poll_fn(|cx| {
            let idle = (0..self.tracks.len()).filter(|index| self.tracks[*index].state == State::Idle);
            for index in idle.chain(behind).collect::<Vec<_>>() {
                if let Poll::Ready(piece) = self.tracks[index].lane.poll_next(cx) {
                    return Poll::Ready((index, piece));
                }
            }
            Poll::Pending
        });
        // Unconstrained, so that a spent scheduling budget is never mistaken for silence.
        let received = tokio::task::coop::unconstrained(received);
        let (index, piece) = match deadline {
            None => received.await,
            Some((silent, deadline)) => match timeout_at(deadline, received).await {
                Ok(received) => received,
                Err(_) => {
                    self.tracks[silent].state = State::Idle;
                    return Ok(());
                }
            },
        };
        match piece? {
            Some(piece) => self.hold(index, piece),
            None => {
                self.tracks[index].state = State::Ended;
                Ok(())
            }
        }
    }

    fn note_awaited(&self, behind: Option<usize>) {
        let track = behind.map(|index| &self.tracks[index]).filter(|track| track.reading.live);
        let mut watched = self.run.watch.lock();
        let since = watched.awaited.map_or_else(std::time::Instant::now, |awaited| awaited.since);
        watched.awaited =
            track.map(|track| Awaited { side: track.side, since, held_rows: track.held.rows() });
    }

    fn hold(
        &mut self,
        index: usize,
        PreparedBatch { mut rows, floor, newest, .. }: PreparedBatch,
    ) -> Result<()> {
        if self.idle_timeout.is_some()
            && self.tracks[index].reading.live
            && self.run.typed.spec.is_in_time_order()
        {
            rows = self.with_passed_rows_late(index, rows)?;
        }
        let track = &mut self.tracks[index];
        if track.reading.live {
            self.reached = self.reached.max((newest, index as i64));
        }
        (track.state, track.floor, track.last_heard) = (State::Open, floor, Instant::now());
        if rows.num_rows() > 0 {
            track.held.push(rows);
        }
        track.held.tidy(self.run.thresholds.batch_bytes)
    }

    /// While a lane was idle the clock may have passed some of its rows.
    fn with_passed_rows_late(&self, index: usize, rows: RecordBatch) -> Result<RecordBatch> {
        let layout = &self.run.layouts[self.tracks[index].side as usize];
        let passed = layout.sort.count_until(&rows, index, (self.clock.0, self.clock.1 - 1));
        if passed == 0 {
            return Ok(rows);
        }
        let place = layout.place(ColumnRole::Fate);
        let mut fates = rows.column(place).as_primitive::<UInt8Type>().values().to_vec();
        fates[..passed].iter_mut().filter(|fate| **fate == CAN_MATCH).for_each(|fate| *fate = FATE_LATE);
        let mut columns = rows.columns().to_vec();
        columns[place] = Arc::new(UInt8Array::from(fates));
        Ok(RecordBatch::try_new(rows.schema(), columns)?)
    }
}
