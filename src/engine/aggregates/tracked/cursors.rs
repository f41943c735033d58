//! Moves each frame's window over each key's values.
//!
//! ```text
//! a key's values   ──●──●──●──●──●──●──●──●──
//!                    ╰─── widest frame ───╯
//!                             ╰─ another ─╯
//! ```
//!
//! The frames share the values. A window is moved only when a row of A asks for it, by removing the values that it no
//! longer holds and adding the new ones. Under fixed bounds it only moves on, so each value is added and removed once.
//! Under a calendar length it may also step back a little.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::tracker::{Lists, Tracker};
use crate::definition::Call;
use crate::engine::aggregates::aggregate::{Aggregate, Entering, Wanted};
use crate::engine::aggregates::arguments::{Arguments, RowsOfB};
use crate::engine::aggregates::keeping::Keeping;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::{Entered, KeyId, Left, Reads, Serial, WindowRows};

#[derive(Default)]
struct Kept<Value> {
    serial: Serial,
    is_present: bool,
    value: Value,
}

/// Those of one key that the call's `FILTER` keeps.
#[derive(Default)]
struct Values<Value> {
    kept: VecDeque<Kept<Value>>,
    /// The position of the first.
    first: u64,
}

impl<Value: Clone> Values<Value> {
    #[inline]
    fn at(&self, position: u64) -> &Kept<Value> {
        &self.kept[(position - self.first) as usize]
    }

    fn positions(&self) -> Range<u64> {
        self.first..self.first + self.kept.len() as u64
    }

    /// The position of the first value from this serial on. It walks there from `near`.
    #[inline]
    fn find(&self, serial: Serial, mut near: u64) -> u64 {
        while near < self.positions().end && self.at(near).serial < serial {
            near += 1;
        }
        while near > self.first && self.at(near - 1).serial >= serial {
            near -= 1;
        }
        near
    }

    fn listed(&self, positions: Range<u64>) -> impl Iterator<Item = Option<Value>> {
        let kept = positions.map(|position| self.at(position));
        kept.map(|own| own.is_present.then(|| own.value.clone()))
    }

    fn heap_bytes(&self) -> usize {
        self.kept.capacity() * size_of::<Kept<Value>>()
    }
}

/// One frame's window over one key's values.
#[derive(Default)]
struct Cursor<State> {
    positions: Range<u64>,
    state: State,
}

pub(in crate::engine::aggregates) struct Cursors<K: Keeping, T: Tracker<K>> {
    call: Call,
    /// Of the values, without any dictionary.
    data_type: DataType,
    keeping: K,
    tracker: T,
    frames: usize,
    /// Each window has all earlier rows, so no row ever leaves.
    has_all_earlier: bool,
    keys: Vec<Values<K::Value>>,
    /// For each key, one for each frame.
    cursors: Vec<Cursor<T::State>>,
    /// What all of those point to.
    bytes: usize,
}

impl<K: Keeping, T: Tracker<K>> Cursors<K, T> {
    pub fn new(
        call: &Call,
        data_type: &DataType,
        keeping: K,
        tracker: T,
        frames: usize,
        has_all_earlier: bool,
    ) -> Self {
        Self {
            call: call.clone(),
            data_type: data_type.clone(),
            keeping,
            tracker,
            frames,
            has_all_earlier,
            keys: Vec::new(),
            cursors: Vec::new(),
            bytes: 0,
        }
    }

    #[inline]
    fn keep(&mut self, key: KeyId, kept: Kept<K::Value>) {
        if self.keys.len() <= key as usize {
            self.keys.resize_with(key as usize + 1, Values::default);
            (self.cursors).resize_with(self.keys.len() * self.frames, Cursor::default);
        }
        let own = &mut self.keys[key as usize];
        self.bytes -= own.heap_bytes();
        own.kept.push_back(kept);
        self.bytes += own.heap_bytes();
    }

    /// It removes before it adds, so the state never holds more than the larger of the two windows.
    #[inline]
    fn move_to(
        Cursor { positions, state }: &mut Cursor<T::State>,
        wanted: Range<u64>,
        values: &Values<K::Value>,
    ) {
        while positions.start < wanted.start.min(positions.end) {
            T::remove(state, positions.start, &values.at(positions.start).value);
            positions.start += 1;
        }
        while positions.end > wanted.end.max(positions.start) {
            positions.end -= 1;
            T::remove(state, positions.end, &values.at(positions.end).value);
        }
        if positions.is_empty() {
            *positions = wanted.start..wanted.start;
        }
        while positions.start > wanted.start {
            positions.start -= 1;
            T::add(state, positions.start, &values.at(positions.start).value);
        }
        while positions.end < wanted.end {
            T::add(state, positions.end, &values.at(positions.end).value);
            positions.end += 1;
        }
    }

    /// Drops a key's values before this position.
    #[inline]
    fn drop_before(&mut self, key: usize, position: u64) {
        let own = &mut self.keys[key];
        let is_last = position == own.positions().end;
        for cursor in &mut self.cursors[key * self.frames..][..self.frames] {
            if cursor.positions.start < position {
                Self::move_to(cursor, position..cursor.positions.end.max(position), own);
            }
            if is_last {
                self.bytes -= T::heap_bytes(&std::mem::take(&mut cursor.state));
            }
        }
        (own.first..position).for_each(|_| _ = own.kept.pop_front());
        own.first = position;
        if is_last {
            self.bytes -= own.heap_bytes();
            own.kept = VecDeque::new();
        }
    }

    /// Each stand-in brings a list of its key's values.
    fn enter_lists(
        &mut self,
        lists: &ArrayRef,
        start: Serial,
        windows: &impl WindowRows,
    ) -> Result<()> {
        for (number, list) in (start..).zip(lists.as_list::<i32>().iter()) {
            let (row, Some(list)) = (windows.entered_row(number), list) else {
                continue;
            };
            let (serial, nulls) = (row.serial, list.logical_nulls());
            for (place, value) in self.keeping.read_repeating(&list)?.into_iter().enumerate() {
                let is_present = nulls.as_ref().is_none_or(|own| own.is_valid(place));
                self.keep(
                    row.key,
                    Kept {
                        serial,
                        is_present,
                        value,
                    },
                );
            }
        }
        Ok(())
    }

    fn enter_rows(
        &mut self,
        arguments: &Arguments,
        start: Serial,
        windows: &impl WindowRows,
    ) -> Result<()> {
        let (values, present) = (
            self.keeping.read_repeating(&arguments.first()?)?,
            arguments.present(0),
        );
        for (place, value) in values.into_iter().enumerate() {
            let is_present = present.as_ref().is_none_or(|own| own.is_valid(place));
            if is_present || (T::KEEPS_NULLS && arguments.is_kept(place)) {
                let Entered { key, serial, .. } = windows.entered_row(start + place as Serial);
                self.keep(
                    key,
                    Kept {
                        serial,
                        is_present,
                        value,
                    },
                );
            }
        }
        Ok(())
    }

    fn all_bytes(&self) -> usize {
        self.bytes
            + self.keys.capacity() * size_of::<Values<K::Value>>()
            + self.cursors.capacity() * size_of::<Cursor<T::State>>()
            + self.keeping.heap_bytes()
    }
}

impl<K: Keeping, T: Tracker<K>, W: WindowRows> Aggregate<W> for Cursors<K, T> {
    fn enter(
        &mut self,
        rows: Entering,
        start: Serial,
        windows: &W,
        allowance: &Allowance,
    ) -> Result<()> {
        let bytes_before = self.all_bytes();
        match rows {
            Entering::Rows(rows) => {
                self.enter_rows(&Arguments::of(&self.call, rows)?, start, windows)?
            }
            Entering::Summaries(parts) => self.enter_lists(&parts[0], start, windows)?,
        }
        allowance.take(self.all_bytes().saturating_sub(bytes_before))
    }

    fn values(&mut self, wanted: &Wanted, windows: &W, rows: RowsOfB) -> Result<ArrayRef> {
        let (bytes_before, mut found) = (self.all_bytes(), T::Found::default());
        let (nothing, last_needed) = (
            T::State::default(),
            self.tracker.last_needed().unwrap_or(0) as u64,
        );
        for (window, size) in wanted.windows.clone().zip(wanted.sizes(windows)) {
            let rows = (size > 0).then(|| windows.serials_in(wanted.frame, window));
            let Some((key, serials)) = rows.filter(|(key, _)| (*key as usize) < self.keys.len())
            else {
                T::note(&nothing, std::iter::empty(), &mut found);
                continue;
            };
            let own = &self.keys[key as usize];
            let cursor = &mut self.cursors[key as usize * self.frames + wanted.frame];
            let start = own.find(serials.start, cursor.positions.start);
            let end = own.find(serials.end, cursor.positions.end.max(start));
            self.bytes -= T::heap_bytes(&cursor.state);
            Self::move_to(cursor, start..end, own);
            self.bytes += T::heap_bytes(&cursor.state);
            T::note(
                &cursor.state,
                own.listed(start.max(end.saturating_sub(last_needed))..end),
                &mut found,
            );
        }
        rows.allowance
            .take(self.all_bytes().saturating_sub(bytes_before))?;
        self.tracker.column(found, &self.keeping)
    }

    fn end_round(&mut self, windows: &W) {
        let Some(needed) = self.tracker.last_needed().filter(|_| self.has_all_earlier) else {
            return;
        };
        for key in windows
            .entered()
            .map(|own| windows.entered_row(own).key as usize)
        {
            if let Some(own) = self.keys.get(key).filter(|own| own.kept.len() > needed) {
                self.drop_before(key, own.positions().end - needed as u64);
            }
        }
    }

    fn forget(&mut self, left: &[Left]) {
        for Left {
            key, needed_from, ..
        } in left
        {
            if let Some(own) = self.keys.get(*key as usize) {
                self.drop_before(*key as usize, own.find(*needed_from, own.first));
            }
        }
    }

    fn reads(&self) -> Reads {
        Reads {
            entering: true,
            leaving: true,
            rows: false,
        }
    }

    fn most_rows_held(&self) -> usize {
        self.tracker.last_needed().unwrap_or(0)
    }

    fn summary_types(&self) -> Result<Vec<DataType>> {
        Ok(vec![DataType::new_list(self.data_type.clone(), true)])
    }

    fn summaries(&mut self, keys: &[KeyId]) -> Result<Vec<ArrayRef>> {
        let mut lists = Lists::default();
        for own in keys.iter().map(|key| self.keys.get(*key as usize)) {
            lists.push(own.into_iter().flat_map(|own| own.listed(own.positions())));
        }
        Ok(vec![lists.column(&self.keeping, &self.data_type)?])
    }

    fn heap_bytes(&self) -> usize {
        self.all_bytes()
    }
}
