//! The forward and nearest temporal joins: a row of A waits for its key's next version, or until
//! that version could no longer win.
//!
//! Most rows are soon answered by a version, or leave in turn when their tolerance is up. Only those
//! that are found waiting, now and then, get an alarm for the time when the version behind them has won.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;
use std::sync::Arc;

use super::versions::{Version, Versions};
use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef, Stamp, cover_keys, saturated};
use crate::joiner::exact_bounds::ExactBounds;
use crate::joiner::outcomes::{Outcome, Outcomes, UNMATCHED};
use crate::joiner::ring::{Place, Ring, Slot};
use crate::joiner::rule::{Rule, one_by_one};
use crate::spec::Side;

/// The alarms are looked at whenever the clock is advanced, and at least after so many rows.
const ROWS_BETWEEN_ALARMS: u64 = 1 << 14;

/// Which versions a row may take.
pub(crate) struct Search {
    /// Those before its time too.
    pub looks_back: bool,
    /// Not those at its very time.
    pub strict: bool,
    pub tolerance: Option<i128>,
    /// For a calendar tolerance, which may reach further one way than the other. A version past it must not win over
    /// one that is further off and within it. The engine's filter drops one that is taken for lack of any other.
    pub exact_bounds: Option<Arc<dyn ExactBounds>>,
}

/// The versions that a waiting row can look back on.
#[derive(Debug)]
struct Behind {
    strict: bool,
    tolerance: u64,
    exact_bounds: Option<Arc<dyn ExactBounds>>,
    current: Versions,
    /// Under `strict`, the last version before the current one's time.
    previous: Versions,
}

impl Behind {
    /// The row's version and its distance, or `NO_ROW`.
    #[inline]
    fn version_of(&self, asker: &Slot) -> (RowRef, u64) {
        let mut version = self.current.by_key[asker.key as usize];
        if self.strict && version.stamp.tick == asker.tick {
            version = self.previous.by_key[asker.key as usize];
        }
        let distance = asker.tick.wrapping_sub(version.stamp.tick) as u64;
        let is_near = (distance <= self.tolerance) & self.admits(asker, version.stamp.tick);
        (select_unpredictable(is_near, version.row, NO_ROW), distance)
    }

    #[inline]
    fn admits(&self, asker: &Slot, version: i64) -> bool {
        let bounds = self.exact_bounds.as_ref();
        bounds.is_none_or(|own| own.admits(asker.tick, version))
    }

    /// For a row that no version ahead can win.
    #[inline]
    fn answer(&self, asker: &Slot, out: &mut Outcomes) {
        let (version, _) = self.version_of(asker);
        let (is_pair, reports) = (version != NO_ROW, out.reports(Side::A));
        out.spare(1)[0] = Outcome::of(
            Side::A,
            asker.row,
            select_unpredictable(is_pair, version, UNMATCHED),
        );
        out.keep(
            usize::from(is_pair | reports),
            usize::from(!is_pair & reports),
        );
    }
}

#[derive(Debug)]
pub(crate) struct Lookahead {
    looks_back: bool,
    now: i128,
    /// Up to this tick nothing expires.
    quiet_until: i64,
    behind: Behind,
    askers: Ring,
    /// Each key's last row of A since its last version.
    newest: Vec<Place>,
    alarms: BinaryHeap<Reverse<(i128, Place)>>,
    /// The rows from here on have no alarms yet.
    unalarmed: Place,
    arrivals: u64,
}

impl Lookahead {
    pub fn new(
        Search {
            looks_back,
            strict,
            tolerance,
            exact_bounds,
        }: Search,
    ) -> Self {
        // A row can come one tolerance after its version, and then wait for another.
        let lifetime = tolerance.map(|ticks| 2 * ticks + 1);
        Self {
            looks_back,
            now: i64::MIN.into(),
            quiet_until: i64::MIN,
            behind: Behind {
                strict,
                tolerance: tolerance
                    .and_then(|ticks| ticks.try_into().ok())
                    .unwrap_or(u64::MAX),
                exact_bounds: exact_bounds.filter(|_| looks_back),
                current: Versions::new(lifetime),
                previous: Versions::new(lifetime),
            },
            askers: Ring::default(),
            newest: Vec::new(),
            alarms: BinaryHeap::new(),
            unalarmed: 0,
            arrivals: 0,
        }
    }

    #[inline]
    fn wait(&mut self, mut asker: Slot) {
        asker.link = std::mem::replace(&mut self.newest[asker.key as usize], self.askers.tail);
        self.askers.append(asker);
    }

    /// A version has come for the rows that wait from `place` back.
    #[inline(always)]
    fn answer_waiting(&mut self, mut place: Place, version: Version, out: &mut Outcomes) {
        let (tick, start) = (version.stamp.tick, out.len());
        while place >= self.askers.head {
            let asker = &mut self.askers[place];
            if asker.row != NO_ROW {
                let (behind, distance) = self.behind.version_of(asker);
                let is_closer = distance <= tick.abs_diff(asker.tick);
                let looks_back =
                    (behind != NO_ROW) & (is_closer | !self.behind.admits(asker, tick));
                let row = std::mem::replace(&mut asker.row, NO_ROW);
                out.pair(
                    Side::A,
                    row,
                    select_unpredictable(looks_back, behind, version.row),
                );
            }
            place = asker.link;
        }
        self.askers.rows -= out.len() - start;
        if out.len() > start + 1 {
            out.reverse_from(start);
        }
    }

    /// Makes it the version that later rows look back on.
    fn publish(&mut self, key: KeyId, version: Version, out: &mut Outcomes) {
        let tick = version.stamp.tick;
        let Behind {
            strict,
            current,
            previous,
            ..
        } = &mut self.behind;
        let replaced = if self.looks_back {
            current.set(key, version, out)
        } else {
            Some(version)
        };
        let dropped = match replaced {
            Some(old) if *strict && old.stamp.tick < tick => previous.set(key, old, out),
            other => other,
        };
        if let Some(old) = dropped {
            out.expire(Side::B, old.row);
        }
    }

    /// Answers the rows whose tolerance is up, and then drops the versions that no row can take.
    /// It runs before every row: a join above this one counts on no row leaving later than that.
    #[inline]
    fn expire(&mut self, time: i128, out: &mut Outcomes) {
        self.now = time;
        let behind = &mut self.behind;
        self.askers
            .expire(time - i128::from(behind.tolerance), |asker| {
                behind.answer(asker, out)
            });
        if out.reports(Side::B) {
            behind.previous.expire(time, out);
            behind.current.expire(time, out);
            return;
        }
        let first = self
            .askers
            .places()
            .next()
            .map_or(saturated(time), |head| self.askers[head].tick);
        self.quiet_until = first.saturating_add_unsigned(behind.tolerance);
    }
}

impl Rule for Lookahead {
    fn prepare(&mut self, keys: usize, events: usize, _out: &mut Outcomes) {
        cover_keys(&mut self.newest, keys);
        self.behind.current.cover(keys);
        self.behind.previous.cover(keys);
        if let Some(askers) = self.askers.make_room(events) {
            self.alarms.clear();
            askers.into_iter().for_each(|asker| self.wait(asker));
        }
    }

    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        self.arrivals += 1;
        if self.arrivals.is_multiple_of(ROWS_BETWEEN_ALARMS) {
            self.advance(tick.into(), out);
        } else if tick > self.quiet_until {
            self.expire(tick.into(), out);
        }

        // The side is a coin flip, so a row of B too is written where a row of A would wait.
        let (is_a, place, newest) = (
            side == Side::A,
            self.askers.tail,
            &mut self.newest[key as usize],
        );
        let last = std::mem::replace(newest, select_unpredictable(is_a, place, 0));
        self.askers[place] = Slot::new(event, last);
        self.askers.tail += Place::from(is_a);
        self.askers.rows += usize::from(is_a);

        let version = Version {
            stamp: Stamp::new(tick, self.arrivals),
            row,
        };
        if last * Place::from(!is_a) >= self.askers.head {
            self.answer_waiting(last, version, out);
        }
        if self.behind.strict || out.reports(Side::B) {
            if !is_a {
                self.publish(key, version, out);
            }
        } else if self.looks_back {
            self.behind.current.set_if(!is_a, key, version);
        }
    }

    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        let taken = one_by_one(
            events,
            enough,
            out,
            #[inline(always)]
            |event, out| self.push(event, out),
        );
        self.now = events[..taken]
            .last()
            .map_or(self.now, |last| last.tick.into());
        taken
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.expire(time, out);
        for place in self.unalarmed.max(self.askers.head)..self.askers.tail {
            let asker = &self.askers[place];
            if asker.row != NO_ROW
                && let (version, distance) = self.behind.version_of(asker)
                && version != NO_ROW
            {
                self.alarms.push(Reverse((
                    i128::from(asker.tick) + i128::from(distance),
                    place,
                )));
            }
        }
        self.unalarmed = self.askers.tail;

        while let Some(&Reverse((due, place))) = self.alarms.peek()
            && due <= time
        {
            self.alarms.pop();
            if place >= self.askers.head && self.askers[place].row != NO_ROW {
                self.behind.answer(&self.askers[place], out);
                self.askers[place].row = NO_ROW;
                self.askers.rows -= 1;
            }
        }
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.askers.visit(visitor);
        self.behind.current.visit(self.now, visitor);
        self.behind.previous.visit(self.now, visitor);
    }

    fn waiting(&self) -> usize {
        self.askers.rows + self.behind.current.rows + self.behind.previous.rows
    }

    fn heap_bytes(&self) -> usize {
        let askers = self.askers.heap_bytes() + size_of_val(self.newest.as_slice());
        let alarms = self.alarms.capacity() * size_of::<(i128, Place)>();
        askers + alarms + self.behind.current.heap_bytes() + self.behind.previous.heap_bytes()
    }
}
