//! The joins by brute force, sharing nothing with the crate but the names of the options.

use std::collections::HashSet;

use datafusion_timejoin::{Direction, How, Policy};

use super::model_calendar::Calendar;

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub key: Option<i64>,
    pub t: Option<i64>,
    pub arrival: i64,
    pub until: Option<i64>,
}

impl Row {
    pub fn gone(&self) -> Option<bool> {
        [Some(true), Some(false), Some(false), None][self.arrival as usize % 4]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sequence {
    Time,
    Stream,
    Arrival,
}

#[derive(Debug, Clone, Copy)]
pub enum Rule {
    Window {
        lower: i64,
        upper: i64,
        policy: Policy,
        sequence: Sequence,
    },
    Interval {
        lower: i64,
        upper: i64,
    },
    Temporal {
        direction: Direction,
        strict: bool,
        tolerance: Option<i64>,
        valid_to: bool,
        deleted: bool,
    },
    Tumbling {
        size: i64,
        offset: i64,
    },
}

/// Which of the options beyond key and time are given.
#[derive(Debug, Clone, Copy, Default)]
pub struct Criteria {
    /// The condition passes about one pair in so many.
    pub one_in: Option<i64>,
    pub is_ranked: bool,
    pub counts: bool,
    /// A side whose rows may have so many partners.
    pub capacity: Option<(usize, usize)>,
}

/// Which sides are ranges that last `until`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ends {
    pub sides: [bool; 2],
    pub are_included: bool,
}

/// Calendar lengths, which stand in for the rule's own.
#[derive(Debug, Clone)]
pub struct CalendarLengths {
    pub days: Calendar,
    /// Each option with its text.
    pub options: Vec<(&'static str, String)>,
    /// For each row of A, the earliest and the latest time of a partner.
    pub reaches: Vec<(i128, i128)>,
}

/// The last instant of an open range.
pub const NEVER: i128 = i128::MAX / 4;

#[derive(Debug, Clone)]
pub struct Case {
    pub ends: Ends,
    pub calendar: Option<CalendarLengths>,
    pub criteria: Criteria,
    pub rule: Rule,
    pub how: How,
    pub nulls_equal: bool,
    pub cap: Option<usize>,
    pub lateness: Option<i64>,
    /// A is live, and falls idle after every so many rows.
    pub pause_every: Option<usize>,
    pub sides: [Vec<Row>; 2],
}

/// A side and a row in it.
type Id = (usize, usize);
/// The rows of a result, and its status with any counts of candidates.
pub type Output = (Option<usize>, Option<usize>, String);

#[derive(Default)]
pub struct Expected {
    pub pairs: Vec<(usize, usize)>,
    pub late: HashSet<Id>,
    pub overflowed: HashSet<Id>,
    pub statuses: [Vec<&'static str>; 2],
    /// Of each row, if they are counted.
    pub candidates: Option<[Vec<usize>; 2]>,
}

impl Case {
    pub fn time(&self, (side, row): Id) -> i128 {
        self.sides[side][row].t.unwrap().into()
    }

    /// A row that ends before it starts is as invalid as one without a key.
    pub fn key(&self, (side, row): Id) -> Option<i64> {
        let Row { key, t, until, .. } = self.sides[side][row];
        let is_reversed = self.ends.sides[side] && until.is_some() && until < t;
        key.or(self.nulls_equal.then_some(-1))
            .filter(|_| !is_reversed)
    }

    /// `None` if the row is open. One without an end stops at its time.
    pub fn end(&self, (side, row): Id) -> Option<i128> {
        match self.sides[side][row].until {
            _ if !self.ends.sides[side] => Some(self.time((side, row))),
            None | Some(i64::MAX) => None,
            Some(until) => Some(until.into()),
        }
    }

    pub fn last(&self, id: Id) -> i128 {
        let before = |end: i128| self.time(id).max(end - i128::from(!self.ends.are_included));
        self.end(id).map_or(NEVER, before)
    }

    /// `None` if neither row ends.
    pub fn overlap(&self, a: usize, b: usize) -> Option<i128> {
        let stop = |id: Id| {
            Some(self.end(id)? + i128::from(self.ends.are_included && self.ends.sides[id.0]))
        };
        let stop = [stop((0, a)), stop((1, b))].into_iter().flatten().min()?;
        Some((stop - self.time((0, a)).max(self.time((1, b)))).max(0))
    }

    pub fn passes(&self, (_, a): Id, (_, b): Id) -> bool {
        let row = self.sides[0][a];
        self.criteria
            .one_in
            .is_none_or(|one_in| (row.arrival * 7 + b as i64) % one_in == 0 && row.gone().is_some())
    }

    /// `None` is the worst.
    pub fn rank(&self, (_, a): Id, (_, b): Id) -> Option<i64> {
        let rank = (a as i64 - self.sides[1][b].arrival) % 3;
        Some(rank).filter(|rank| self.criteria.is_ranked && *rank != 1)
    }

    pub fn is_pair(&self, one: Id, other: Id) -> bool {
        let (a, b) = (self.time(one.min(other)), self.time(one.max(other)));
        one.0 != other.0
            && self.key(one).is_some()
            && self.key(one) == self.key(other)
            && self.passes(one.min(other), one.max(other))
            && match self.rule {
                _ if let Some(calendar) = &self.calendar => {
                    let (from, to) = calendar.reaches[one.min(other).1];
                    from.max(b) <= to.min(self.last(one.max(other)))
                }
                Rule::Window { lower, upper, .. } | Rule::Interval { lower, upper } => {
                    b - self.last(one.min(other)) <= upper.into()
                        && self.last(one.max(other)) - a >= lower.into()
                }
                Rule::Tumbling { size, offset } => {
                    (a - offset as i128).div_euclid(size.into())
                        == (b - offset as i128).div_euclid(size.into())
                }
                Rule::Temporal { .. } => true,
            }
    }

    /// Whether a row of the other side at `earliest` or later could pair with this one.
    fn can_still_match(&self, waiting: Id, earliest: i128) -> bool {
        let t = self.time(waiting);
        earliest
            <= match self.rule {
                _ if self.calendar.is_some() => NEVER,
                // However long a range is, no partner starts after the greatest time.
                _ if self.ends.sides.contains(&true) && earliest > i64::MAX.into() => return false,
                Rule::Window { lower, upper, .. } | Rule::Interval { lower, upper } => {
                    self.last(waiting) + [upper, -lower][waiting.0] as i128
                }
                Rule::Tumbling { size, offset } => {
                    t - (t - offset as i128).rem_euclid(size.into()) + size as i128 - 1
                }
                Rule::Temporal { .. } => unreachable!(),
            }
    }

    fn log(&self, late: &mut HashSet<Id>) -> Vec<Id> {
        let mut sides = [Vec::new(), Vec::new()];
        for (side, log) in sides.iter_mut().enumerate() {
            let mut newest = i128::MIN / 2;
            for id in (0..self.sides[side].len())
                .filter(|row| self.sides[side][*row].t.is_some())
                .map(|row| (side, row))
            {
                newest = newest.max(self.time(id));
                let before_pause = self
                    .pause_every
                    .filter(|_| side == 0)
                    .map_or(0, |rows| id.1 / rows * rows);
                match self.lateness {
                    _ if self.sides[0][..before_pause]
                        .iter()
                        .any(|row| row.t > self.sides[0][id.1].t) =>
                    {
                        _ = late.insert(id)
                    }
                    Some(lateness) if self.time(id) < newest - lateness as i128 => {
                        _ = late.insert(id)
                    }
                    _ => log.push(id),
                }
            }
        }
        let mut log = sides.concat();
        match self.rule {
            Rule::Window {
                sequence: Sequence::Arrival,
                ..
            } => log.sort_by_key(|id| (self.sides[id.0][id.1].arrival, *id)),
            Rule::Window {
                sequence: Sequence::Stream,
                ..
            } => {
                let mut next = [0, 0];
                for place in &mut log {
                    let heads = (0..2).filter_map(|side| sides[side].get(next[side]).copied());
                    *place = heads.min_by_key(|id| (self.time(*id), id.0)).unwrap();
                    next[place.0] += 1;
                }
            }
            _ => log.sort_by_key(|id| (self.time(*id), *id)),
        }
        log
    }

    /// The rows of a side that are neither invalid nor late, by time and then in row order.
    pub fn usable(&self, side: usize) -> Vec<usize> {
        let log = self.log(&mut HashSet::new()).into_iter();
        log.filter(|id| id.0 == side && self.key(*id).is_some())
            .map(|id| id.1)
            .collect()
    }

    /// What the statuses are if these are the pairs.
    pub fn with_pairs(&self, pairs: Vec<(usize, usize)>) -> Expected {
        let mut expected = Expected {
            pairs,
            ..Expected::default()
        };
        let log = self.log(&mut expected.late);
        self.add_candidates(&log, &mut expected);
        self.add_statuses(&mut expected);
        expected
    }

    pub fn expected(&self) -> Expected {
        let mut expected = Expected::default();
        let log = self.log(&mut expected.late);
        let of_side = |side: usize| log.iter().copied().filter(move |id| id.0 == side);
        match self.rule {
            Rule::Window {
                policy: Policy::ClosestFirst,
                ..
            } => {
                let mut all: Vec<_> = of_side(0)
                    .flat_map(|a| of_side(1).map(move |b| (a, b)))
                    .filter(|(a, b)| self.is_pair(*a, *b))
                    .collect();
                all.sort_by_key(|(a, b)| {
                    (
                        self.rank(*a, *b).unwrap_or(i64::MAX),
                        (self.time(*b) - self.time(*a)).abs(),
                        self.time(*a),
                        self.time(*b),
                        *a,
                        *b,
                    )
                });
                let mut used = HashSet::new();
                let (side, rounds) = self.criteria.capacity.unwrap_or((0, 1));
                for _ in 0..rounds {
                    for &(a, b) in &all {
                        if !used.contains(&a) && !used.contains(&b) {
                            used.extend([a, b]);
                            expected.pairs.push((a.1, b.1));
                        }
                    }
                    used.retain(|id| id.0 != side);
                }
            }
            Rule::Temporal {
                direction,
                strict,
                tolerance,
                valid_to,
                deleted,
            } => {
                for a in of_side(0) {
                    let t = self.time(a);
                    let versions = || {
                        of_side(1)
                            .filter(|b| self.is_pair(a, *b) && !(strict && self.time(*b) == t))
                    };
                    let behind = versions()
                        .rfind(|b| self.time(*b) <= t)
                        .filter(|_| direction != Direction::Forward);
                    let ahead = versions()
                        .find(|b| self.time(*b) >= t)
                        .filter(|_| direction != Direction::Backward);
                    let best = behind
                        .into_iter()
                        .chain(ahead)
                        .min_by_key(|b| (self.time(*b) - t).abs());
                    let close = best.filter(|b| {
                        tolerance.is_none_or(|most| (self.time(*b) - t).abs() <= most.into())
                    });
                    let valid = close.filter(|b| {
                        !valid_to
                            || self.sides[1][b.1]
                                .until
                                .is_none_or(|until| t < until.into())
                    });
                    let valid =
                        valid.filter(|b| !(deleted && self.sides[1][b.1].gone() == Some(true)));
                    expected.pairs.extend(valid.map(|b| (a.1, b.1)));
                }
            }
            _ => self.replay(&log, &mut expected),
        }
        self.add_candidates(&log, &mut expected);
        self.add_statuses(&mut expected);
        expected
    }

    fn add_candidates(&self, log: &[Id], expected: &mut Expected) {
        expected.candidates = self.criteria.counts.then(|| {
            let mut counts = self.sides.each_ref().map(|rows| vec![0; rows.len()]);
            for &id in log {
                counts[id.0][id.1] = log.iter().filter(|other| self.is_pair(id, **other)).count();
            }
            counts
        });
    }

    fn add_statuses(&self, expected: &mut Expected) {
        let matched: HashSet<Id> = expected
            .pairs
            .iter()
            .flat_map(|(a, b)| [(0, *a), (1, *b)])
            .collect();
        expected.late.retain(|id| self.key(*id).is_some());
        expected.statuses = [0, 1].map(|side| {
            let status = |(row, values): (usize, &Row)| match (side, row) {
                id if self.key(id).is_none() || values.t.is_none() => "invalid",
                id if expected.late.contains(&id) => "late",
                id if matched.contains(&id) => "matched",
                id if expected.overflowed.contains(&id) => "overflow",
                _ => "unmatched",
            };
            self.sides[side].iter().enumerate().map(status).collect()
        });
    }

    fn replay(&self, log: &[Id], expected: &mut Expected) {
        let (mut now, mut waiting) = (i128::MIN / 2, Vec::<Id>::new());
        for &id in log {
            let t = self.time(id);
            now = now.max(t);
            let mut earliest = [t + id.0 as i128, t];
            if let Rule::Window {
                lower,
                upper,
                sequence: Sequence::Stream | Sequence::Arrival,
                ..
            } = self.rule
            {
                let horizon = now - lower.abs().max(upper.abs()) as i128;
                earliest = [horizon; 2];
                waiting.retain(|other| self.time(*other) >= horizon);
                if t < horizon {
                    expected.late.insert(id);
                    continue;
                }
            }
            let mut partners: Vec<Id> = waiting
                .iter()
                .copied()
                .filter(|other| self.is_pair(id, *other))
                .collect();
            let mut waits = self.key(id).is_some();
            if let Rule::Window { policy, .. } = self.rule {
                let distance = |other: Id| {
                    if policy == Policy::OldestWaiting {
                        0
                    } else {
                        (self.time(other) - t).abs()
                    }
                };
                partners = Vec::from_iter(
                    partners
                        .into_iter()
                        .min_by_key(|other| (distance(*other), self.time(*other))),
                );
                waiting.retain(|other| !partners.contains(other));
                waits &= partners.is_empty();
            }
            expected.pairs.extend(
                partners
                    .iter()
                    .map(|other| (id.min(*other).1, id.max(*other).1)),
            );
            waiting.extend(waits.then_some(id));
            waiting.retain(|other| self.can_still_match(*other, earliest[1 - other.0]));
            let own = || {
                waiting
                    .iter()
                    .copied()
                    .filter(|other| other.0 == id.0 && self.key(*other) == self.key(id))
            };
            if self.cap.is_some_and(|cap| own().count() > cap) {
                let first = own().min_by_key(|other| self.time(*other)).unwrap();
                waiting.retain(|other| *other != first);
                expected.overflowed.insert(first);
            }
        }
    }
}

impl Expected {
    pub fn rows(&self, how: How) -> Vec<Output> {
        let alone = |side: usize, matched: bool| {
            let rows = self.statuses[side]
                .iter()
                .enumerate()
                .filter(move |(_, status)| (**status == "matched") == matched);
            rows.map(move |(row, status)| {
                (
                    (side == 0).then_some(row),
                    (side == 1).then_some(row),
                    status.to_string(),
                )
            })
        };
        let pairs = self
            .pairs
            .iter()
            .map(|(a, b)| (Some(*a), Some(*b), "matched".to_owned()));
        let mut rows: Vec<Output> = match how {
            How::Inner => pairs.collect(),
            How::Left => pairs.chain(alone(0, false)).collect(),
            How::Right => pairs.chain(alone(1, false)).collect(),
            How::Full => pairs
                .chain(alone(0, false))
                .chain(alone(1, false))
                .collect(),
            How::Semi => alone(0, true).collect(),
            _ => alone(0, false).collect(),
        };
        if let Some(counts) = &self.candidates {
            for (a, b, status) in &mut rows {
                *status += &format!(
                    " {:?} {:?}",
                    a.map(|row| counts[0][row]),
                    b.map(|row| counts[1][row])
                );
            }
        }
        rows.sort();
        rows
    }
}
