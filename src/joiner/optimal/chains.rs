//! The best matching of one key's rows where only times count, for bounds that hold zero.
//!
//! Some best matching has no two pairs that cross, and leaves no row alone between the rows of a pair. So the line of
//! rows falls into single rows and **chains**. A chain ends as soon as it has as many rows of one side as of the other,
//! and pairs them in order:
//!
//! ```text
//! A   A A B A B B   B   B A   A A B ┊ now
//!     ╰─ chain ─╯       ╰─╯   ╰─ open
//! ```
//!
//! At most one chain ends with any row. So the best way up to a row either leaves that row alone, or ends with its chain,
//! and a row costs constant time however wide the window is.
//!
//! The best ways to now and to the start of each open chain form a tree. A branch is cut when it loses or its chain
//! runs out of time, and the rows on the trunk are final. No chain reaches across the trunk's end, so a new rule that
//! gets only the other rows decides them in the same way.

use std::collections::VecDeque;

use crate::joiner::event::{Event, RowRef};
use crate::joiner::outcomes::Outcomes;
use crate::joiner::window::Lines;
use crate::spec::{PerSide, Side};

/// A row's number in its line. It may wrap, as only differences are used.
type Position = u32;

/// In place of a chain's length.
const NO_CHAIN: u32 = 0;
const OPEN: u32 = u32::MAX;

/// So many empty lines are kept for other keys, if they have room for no more than so many rows.
const SPARE_LINES: usize = 4096;
const SPARE_ROWS: usize = 16;

struct Row {
    tick: i64,
    row: RowRef,
    side: Side,
    /// The last step of the best way through this row: 1 if it stays alone, or the length of the chain that it ends.
    last_step: u32,
    /// Whether some branch leaves it alone.
    may_stay_alone: bool,
    /// The length of the chain that starts with it, if some branch takes that.
    chain: u32,
}

/// What a way through the rows has cost. Less is better.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Cost {
    single_rows: u64,
    distance: i128,
}

struct OpenChain {
    start: Position,
    /// The two parts of its [`Cost`] once it ends, less the `lead` of its side at that time.
    single_rows: u64,
    distance: i128,
}

/// The open chains that start with a row of one side. The k-th from the back still has the side's last k rows to pair.
#[derive(Default)]
struct OpenChains {
    chains: VecDeque<OpenChain>,
    /// Those of the side's last rows, one for each chain.
    ticks: VecDeque<i64>,
}

/// The rows of one key that are not final.
#[derive(Default)]
pub(crate) struct Line {
    rows: VecDeque<Row>,
    first: Position,
    open: PerSide<OpenChains>,
    /// Of the best way through all rows.
    best: Cost,
    /// The sum of B's ticks less the sum of A's. What that gains over a chain is the chain's distance.
    balance: i128,
    counted_bytes: usize,
}

impl Line {
    fn lead(&self, side: Side) -> i128 {
        PerSide::new(self.balance, -self.balance)[side]
    }

    fn at(&mut self, position: Position) -> &mut Row {
        &mut self.rows[position.wrapping_sub(self.first) as usize]
    }

    #[inline]
    fn add(
        &mut self,
        Event {
            side, tick, row, ..
        }: Event,
    ) {
        let position = self.first.wrapping_add(self.rows.len() as Position);
        let started = OpenChain {
            start: position,
            single_rows: self.best.single_rows,
            distance: self.best.distance - self.lead(side),
        };
        self.open[side].chains.push_back(started);
        self.open[side].ticks.push_back(tick);
        self.balance += PerSide::new(-i128::from(tick), tick.into())[side];
        self.best.single_rows += 1;

        let mut last_step = 1;
        let others = &mut self.open[side.other()];
        others.ticks.pop_front();
        if let Some(ended) = others.chains.pop_back() {
            let cost = Cost {
                single_rows: ended.single_rows,
                distance: ended.distance + self.lead(side.other()),
            };
            if cost < self.best {
                (self.best, last_step) = (cost, position.wrapping_sub(ended.start) + 1);
                self.at(ended.start).chain = last_step;
            } else {
                self.cut(ended.start);
            }
        }
        self.rows.push_back(Row {
            tick,
            row,
            side,
            last_step,
            may_stay_alone: last_step == 1,
            chain: OPEN,
        });
    }

    /// From when on the side's longest open chain has a row that can no longer pair.
    #[inline]
    fn times_out_at(&self, side: Side, widths: PerSide<u64>) -> Option<i128> {
        Some(i128::from(*self.open[side].ticks.front()?) + i128::from(widths[side]) + 1)
    }

    /// From when on it either times out, or is sure to lose. Whatever it goes on to do, the next shorter chain can do
    /// too, with one more row left alone. The longer one pays for each tick that its further row waits.
    fn is_lost_at(&self, side: Side, widths: PerSide<u64>) -> Option<i128> {
        let (chains, timeout) = (&self.open[side].chains, self.times_out_at(side, widths)?);
        let (single_rows, distance) = match chains.get(1) {
            Some(shorter) => (shorter.single_rows, shorter.distance),
            None => (self.best.single_rows, self.best.distance - self.lead(side)),
        };
        Some(match chains[0].single_rows > single_rows {
            true => timeout.min(distance - chains[0].distance),
            false => timeout,
        })
    }

    /// Gives up the chains whose time has come by `now`.
    #[inline]
    fn give_up(&mut self, now: i128, due: impl Fn(&Self, Side) -> Option<i128>) {
        for side in Side::BOTH {
            while due(self, side).is_some_and(|due| due <= now)
                && let Some(chain) = self.open[side].chains.pop_front()
            {
                self.open[side].ticks.pop_front();
                self.cut(chain.start);
            }
        }
    }

    /// Cuts off the chain from this row, and the way to it as far as no other branch shares that.
    fn cut(&mut self, mut position: Position) {
        self.at(position).chain = NO_CHAIN;
        while let Row {
            may_stay_alone: false,
            chain: NO_CHAIN,
            ..
        } = self.at(position)
        {
            let step = self.at(position.wrapping_sub(1)).last_step;
            position = position.wrapping_sub(step);
            match step {
                1 => self.at(position).may_stay_alone = false,
                _ => self.at(position).chain = NO_CHAIN,
            }
        }
    }

    /// Takes out the rows that all branches agree on. `scratch` is empty before and after.
    fn take_trunk(&mut self, scratch: &mut PerSide<Vec<RowRef>>, out: &mut Outcomes) {
        while let Some(first) = self.rows.front() {
            let step = match (first.may_stay_alone, first.chain) {
                (true, NO_CHAIN) => {
                    out.expire(first.side, first.row);
                    self.rows.pop_front();
                    1
                }
                (true, _) => return,
                (false, length) => {
                    for row in self.rows.drain(..length as usize) {
                        scratch[row.side].push(row.row);
                    }
                    for (a, b) in scratch.a.drain(..).zip(scratch.b.drain(..)) {
                        out.pair(Side::A, a, b);
                    }
                    length
                }
            };
            self.first = self.first.wrapping_add(step);
        }
    }

    fn heap_bytes(&self) -> usize {
        let open = |open: &OpenChains| {
            open.chains.capacity() * size_of::<OpenChain>()
                + open.ticks.capacity() * size_of::<i64>()
        };
        size_of::<Self>()
            + self.rows.capacity() * size_of::<Row>()
            + open(&self.open.a)
            + open(&self.open.b)
    }

    /// Gives back the room that a burst has left.
    fn shrink(&mut self) {
        if self.rows.capacity() > 16 * self.rows.len().max(SPARE_ROWS) {
            self.rows.shrink_to(2 * self.rows.len());
            for open in self.open.iter_mut() {
                open.chains.shrink_to_fit();
                open.ticks.shrink_to_fit();
            }
        }
    }
}

pub(crate) struct Chains {
    widths: PerSide<u64>,
    /// Where every row has a new key, this saves making a line for each.
    #[expect(clippy::vec_box, reason = "the keys take the boxes as they are")]
    spare: Vec<Box<Line>>,
    scratch: PerSide<Vec<RowRef>>,
    rows: usize,
    /// Of the lines, as of their last reviews.
    line_bytes: usize,
}

impl Lines for Chains {
    type Line = Option<Box<Line>>;

    fn new(widths: PerSide<u64>) -> Self {
        Self {
            widths,
            spare: Vec::new(),
            scratch: PerSide::default(),
            rows: 0,
            line_bytes: 0,
        }
    }

    #[inline]
    fn add(&mut self, line: &mut Self::Line, event: Event, _out: &mut Outcomes) {
        let line = line.get_or_insert_with(|| self.spare.pop().unwrap_or_default());
        line.give_up(event.tick.into(), |line, side| {
            line.times_out_at(side, self.widths)
        });
        line.add(event);
        self.rows += 1;
    }

    fn advance(&mut self, own: &mut Self::Line, now: i128, out: &mut Outcomes) -> Option<i128> {
        let line = own.as_mut()?;
        line.give_up(now, |line, side| line.is_lost_at(side, self.widths));
        self.rows -= line.rows.len();
        line.take_trunk(&mut self.scratch, out);
        self.rows += line.rows.len();

        line.shrink();
        self.line_bytes -= line.counted_bytes;
        line.counted_bytes = line.heap_bytes();
        self.line_bytes += line.counted_bytes;

        let due = Side::BOTH
            .into_iter()
            .filter_map(|side| line.is_lost_at(side, self.widths))
            .min();
        debug_assert_eq!(due.is_none(), line.rows.is_empty());
        if let Some(empty) = own.take_if(|_| due.is_none()) {
            match self.spare.len() < SPARE_LINES && empty.rows.capacity() <= SPARE_ROWS {
                true => self.spare.push(empty),
                false => self.line_bytes -= empty.counted_bytes,
            }
        }
        due
    }

    fn visit(&mut self, line: &mut Self::Line, mut visitor: impl FnMut(Side, i64, &mut RowRef)) {
        for row in line.iter_mut().flat_map(|line| &mut line.rows) {
            visitor(row.side, row.tick, &mut row.row);
        }
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn heap_bytes(&self) -> usize {
        self.line_bytes
            + (self.scratch.a.capacity() + self.scratch.b.capacity()) * size_of::<RowRef>()
    }
}
