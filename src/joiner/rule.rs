//! What every matching rule offers.
//!
//! A [`Rule`] gets events through `push`, and the clock through `advance`, and appends what it decides to the outcomes.
//! It must show every row that it still holds to `visit`, since the engine frees all others.

use super::aggregate::{RangeWindows, Windows};
use super::event::{Event, KeyId, RowRef};
use super::held::{HeldRow, Marks};
use super::merge::Columns;
use super::outcomes::{Outcomes, Single};
use super::verdicts::Verdicts;
use crate::spec::{PerSide, Side};

/// In time order, the earliest time that a row of each side can still have once `event` has come.
#[inline]
pub(super) fn earliest_after(event: Event) -> PerSide<i128> {
    let tick = i128::from(event.tick);
    // At equal times A goes first, so after a row of B no row of A can have that time.
    PerSide::new(tick + i128::from(event.side == Side::B), tick)
}

/// The ticks that exist between two times, if any do.
#[inline]
pub(super) fn tick_range(from: i128, to: i128) -> Option<(i64, i64)> {
    let (from, to) = (from.max(i64::MIN.into()), to.min(i64::MAX.into()));
    (from <= to).then_some((from as i64, to as i64))
}

pub(super) trait Rule: Send {
    /// Makes room for key ids below `keys`, and for `events` more pushes.
    fn prepare(&mut self, keys: usize, events: usize, out: &mut Outcomes);

    /// For a rule of ranges: the last instants of a side's next rows, whose handles count up from `first_row`.
    fn expect_ranges(&mut self, _side: Side, _first_row: RowRef, _lasts: Vec<i128>) {}

    fn push(&mut self, event: Event, out: &mut Outcomes);

    /// Pushes events until `out` holds `enough`, or somewhat more, and returns how many it took.
    /// A rule can run a whole block faster, with its state in registers.
    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        one_by_one(events, enough, out, |event, out| self.push(event, out))
    }

    /// Whether it would rather have [`push_columns`](Self::push_columns), which saves merging the sides into events.
    fn reads_columns(&self, _out: &Outcomes) -> bool {
        false
    }

    /// Pushes all these rows, of which there is at least one, as if in time order. `first` wins ties.
    fn push_columns(&mut self, _rows: PerSide<Columns>, _first: Side, _out: &mut Outcomes) {
        unreachable!("only a rule that reads columns gets them");
    }

    /// A row that cannot match keeps its place among the outcomes.
    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        out.reject(side, row, status);
    }

    /// No row earlier than `time` is still to come.
    fn advance(&mut self, time: i128, out: &mut Outcomes);

    /// Whether it has decided more than it has put into the outcomes.
    fn has_backlog(&self) -> bool {
        false
    }

    /// Puts some of that into them.
    fn work_off(&mut self, _out: &mut Outcomes) {}

    /// For a rule that has only proposed the pairs in `out`: puts its decisions in their place.
    fn choose(&mut self, _verdicts: Verdicts, _out: &mut Outcomes) {}

    /// Whether it was told to watch for rows that lose a closer partner by not looking ahead, and has found one.
    fn was_hasty(&self) -> bool {
        false
    }

    /// For the aggregating join, what its outcomes leave out.
    fn windows(&mut self) -> Option<&mut Windows> {
        None
    }

    /// The same where its windows do not slide.
    fn range_windows(&mut self) -> Option<&mut RangeWindows> {
        None
    }

    /// Shows every row that is still held, with its tick. The visitor may move it.
    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef));

    /// Lists the rows that a new rule would need. Those of one side, key and time stand in their order.
    fn list_held(&mut self, held: &mut Vec<HeldRow>) {
        self.visit(&mut |side, _, tick, row| held.push(HeldRow::new(side, tick, *row)));
    }

    /// Pushes a row that an earlier rule held. It must not decide again what that one had decided.
    fn restore(&mut self, event: Event, _marks: Marks, out: &mut Outcomes) {
        self.push(event, out);
    }

    fn waiting(&self) -> usize;

    fn heap_bytes(&self) -> usize;
}

#[inline(always)]
pub(super) fn one_by_one(
    events: &[Event],
    enough: usize,
    out: &mut Outcomes,
    mut push: impl FnMut(Event, &mut Outcomes),
) -> usize {
    let is_enough = |event: &Event| {
        push(*event, out);
        out.len() >= enough
    };
    events
        .iter()
        .position(is_enough)
        .map_or(events.len(), |last| last + 1)
}

/// Reads ahead what a block will need from a table too large for the cache. With no writes between
/// them, the processor waits for all the reads at once.
pub(super) fn warm<T>(table: &[T], keys: impl Iterator<Item = KeyId>, read: impl Fn(&T) -> u64) {
    if size_of_val(table) > 1 << 21 {
        std::hint::black_box(keys.fold(0, |any, key| any | read(&table[key as usize])));
    }
}
