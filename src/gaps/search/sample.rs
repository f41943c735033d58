//! Both inputs in a form that counts the pairs in any window of gaps, without listing them.
//!
//! The rows of the smaller side are **anchors**. Each knows the sorted times of the other side's rows of its key, so two
//! searches count its pairs in a window. Gaps are counted in steps of the grid that the times lie on, such as days.

use std::hash::BuildHasher;
use std::ops::{Range, RangeInclusive};

/// A key, and a time in ticks.
pub(crate) type Point = (u64, i64);

/// Gaps, in steps.
pub(super) type Window = Range<i64>;

/// Longer inputs get coarser steps, so that no window around them overflows.
const MOST_STEPS: u64 = 1 << 54;
/// More anchors than these would add little to a scan, and to a count that must be made many times.
const MOST_SCANNED: usize = 200_000;
const MOST_COUNTED: usize = 20_000;
/// With fewer, the other keys say little about one.
const MANY_KEYS: usize = 8;

#[derive(Clone)]
pub(super) struct Anchor {
    pub time: i64,
    /// Where its key's rows are, on the other side and on its own.
    others: Range<usize>,
    own: Range<usize>,
    /// The time of some anchor of another key.
    stand_in: i64,
}

/// Which pairs of an anchor are counted.
#[derive(Clone, Copy)]
pub(super) enum Pairs {
    Real,
    /// Those that it would have at the time of another key's row.
    Shuffled,
    /// Those with the other rows of its own side and key.
    OwnSide,
}

/// Which anchors may depend on each other, and so count as one witness.
#[derive(Clone, Copy)]
pub(super) enum Blocks {
    /// Those within so many steps.
    ByTime(i64),
    /// The same, if they have the same key.
    ByKeyAndTime(i64),
}

pub(super) struct Sample {
    others: Vec<i64>,
    own: Vec<i64>,
    /// Those of the rarest keys come first, as they have the fewest pairs by chance.
    pub scanned: Vec<Anchor>,
    /// The anchors that are counted, in two orders.
    by_time: Vec<Anchor>,
    by_key: Vec<Anchor>,
    /// With those that are in neither list.
    pub all_anchors: usize,
    pub has_many_keys: bool,
    /// How many rows the other side has for each of the anchors' side.
    pub rows_for_each: f64,
    /// All gaps lie in it. At 0 steps, the first rows of both sides meet.
    pub extent: Window,
    step: i128,
    /// How many ticks a gap can be from its step.
    slack: i128,
    /// The ticks of a gap of 0 steps.
    origin: i128,
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// The same on every run, and unrelated to any pattern in the rows.
fn lot(number: usize) -> usize {
    foldhash::quality::FixedState::default().hash_one(number) as usize
}

impl Sample {
    /// Each side is sorted. `None` if they have no key in common.
    pub fn new(a: &[Point], b: &[Point]) -> Option<Self> {
        // Where B has the anchors, both sides' times are turned round, which keeps a gap `tB - tA`.
        let is_turned = b.len() < a.len();
        let sides = if is_turned { [b, a] } else { [a, b] };
        let first = |points: &[Point]| {
            let ticks = points.iter().map(|(_, tick)| *tick);
            if is_turned { ticks.max() } else { ticks.min() }
        };
        let firsts = [first(sides[0])?, first(sides[1])?];
        let lengths = |side: usize| {
            sides[side]
                .iter()
                .map(move |(_, tick)| tick.abs_diff(firsts[side]))
        };
        let spans = [lengths(0).max()?, lengths(1).max()?];
        let grid = lengths(0)
            .chain(lengths(1))
            .fold(0, |grid, length| common_divisor(length, grid))
            .max(1);
        let step = grid * (spans[0].max(spans[1]) / grid).div_ceil(MOST_STEPS).max(1);

        let [own, others] =
            [0, 1].map(|side| Vec::from_iter(lengths(side).map(|length| (length / step) as i64)));
        let mut sample = Self {
            rows_for_each: others.len() as f64 / own.len() as f64,
            others,
            own,
            scanned: Vec::new(),
            by_time: Vec::new(),
            by_key: Vec::new(),
            all_anchors: 0,
            has_many_keys: false,
            extent: -((spans[0] / step) as i64)..(spans[1] / step) as i64 + 1,
            step: step.into(),
            slack: (step - grid).into(),
            origin: (i128::from(firsts[1]) - i128::from(firsts[0]))
                * if is_turned { -1 } else { 1 },
        };
        let keys = sample.shared_keys(sides, is_turned);
        sample.pick_anchors(&keys);
        (sample.all_anchors > 0).then_some(sample)
    }

    /// The places of each such key's rows, on the anchors' side and on the other.
    fn shared_keys(
        &mut self,
        [own, others]: [&[Point]; 2],
        is_turned: bool,
    ) -> Vec<[Range<usize>; 2]> {
        let (mut keys, mut start, mut other) = (Vec::new(), 0, 0..0);
        for rows in own.chunk_by(|one, next| one.0 == next.0) {
            let rest = &others[other.end..];
            let first = other.end + rest.iter().take_while(|(key, _)| *key < rows[0].0).count();
            other = first
                ..first
                    + others[first..]
                        .iter()
                        .take_while(|(key, _)| *key == rows[0].0)
                        .count();
            let places = start..start + rows.len();
            start = places.end;
            if is_turned {
                self.own[places.clone()].reverse();
                self.others[other.clone()].reverse();
            }
            keys.extend((!other.is_empty()).then(|| [places, other.clone()]));
        }
        keys
    }

    fn pick_anchors(&mut self, keys: &[[Range<usize>; 2]]) {
        let all: usize = keys.iter().map(|[own, _]| own.len()).sum();
        let commonest = keys.iter().map(|[own, _]| own.len()).max().unwrap_or(0);
        (self.all_anchors, self.has_many_keys) =
            (all, keys.len() >= MANY_KEYS && 2 * commonest <= all);

        let mut drawn = Vec::new();
        for [own, others] in keys {
            drawn.extend(
                own.clone()
                    .filter(|row| lot(*row) % all < MOST_SCANNED)
                    .map(|row| {
                        let (time, others, own) = (self.own[row], others.clone(), own.clone());
                        (
                            lot(row) % all,
                            Anchor {
                                time,
                                others,
                                own,
                                stand_in: time,
                            },
                        )
                    }),
            );
        }
        for place in 0..drawn.len() {
            let mut tries =
                (0..20).map(|attempt| &drawn[lot(all + 20 * place + attempt) % drawn.len()].1);
            if let Some(other) = tries.find(|other| other.own != drawn[place].1.own) {
                drawn[place].1.stand_in = other.time;
            }
        }

        let counted = drawn.iter().filter(|(lot, _)| *lot < MOST_COUNTED);
        self.by_key = counted.map(|(_, anchor)| anchor.clone()).collect();
        self.by_time = self.by_key.clone();
        self.by_time.sort_by_key(|anchor| anchor.time);
        drawn.sort_by_key(|(lot, anchor)| (anchor.others.len().ilog2(), *lot));
        self.scanned = drawn.into_iter().map(|(_, anchor)| anchor).collect();
    }

    /// How many anchors a count is over.
    pub fn counted(&self) -> f64 {
        self.by_key.len() as f64
    }

    /// The first step that is not below so many ticks.
    pub fn steps(&self, ticks: i128) -> i64 {
        let steps = -(self.origin - ticks).div_euclid(self.step);
        steps.clamp(-4 * MOST_STEPS as i128, 4 * MOST_STEPS as i128) as i64
    }

    /// The least and the greatest gap of a window.
    pub fn ticks(&self, window: &Window) -> RangeInclusive<i128> {
        let ticks = |steps: i64| self.origin + i128::from(steps) * self.step;
        ticks(window.start) - self.slack..=ticks(window.end - 1) + self.slack
    }

    pub fn step(&self) -> i128 {
        self.step
    }

    /// The times of the rows that an anchor has such pairs with.
    pub fn partners(&self, anchor: &Anchor, pairs: Pairs, window: &Window) -> &[i64] {
        let (times, from) = match pairs {
            Pairs::Real => (&self.others[anchor.others.clone()], anchor.time),
            Pairs::Shuffled => (&self.others[anchor.others.clone()], anchor.stand_in),
            Pairs::OwnSide => (&self.own[anchor.own.clone()], anchor.time),
        };
        let later = &times[times.partition_point(|time| time - from < window.start)..];
        // Most windows hold few of the rows.
        let most = std::iter::successors(Some(4), |rows| Some(4 * rows)).find(|rows| {
            later
                .get(*rows)
                .is_none_or(|time| time - from >= window.end)
        });
        let near = &later[..later.len().min(most.unwrap_or(0))];
        &near[..near.partition_point(|time| time - from < window.end)]
    }

    fn count_for(&self, anchor: &Anchor, pairs: Pairs, window: &Window) -> f64 {
        let is_with_itself = matches!(pairs, Pairs::OwnSide) && window.contains(&0);
        (self.partners(anchor, pairs, window).len() - usize::from(is_with_itself)) as f64
    }

    pub fn count(&self, pairs: Pairs, window: &Window) -> f64 {
        self.by_key
            .iter()
            .map(|anchor| self.count_for(anchor, pairs, window))
            .sum()
    }

    /// Several counts for each block of anchors.
    pub fn count_by<const N: usize>(
        &self,
        blocks: Blocks,
        counts: [(Pairs, Window); N],
    ) -> Vec<[f64; N]> {
        let (anchors, length, goes_by_key) = match blocks {
            Blocks::ByTime(length) => (&self.by_time, length, false),
            Blocks::ByKeyAndTime(length) => (&self.by_key, length, true),
        };
        let (mut sums, mut rest) = (Vec::new(), &anchors[..]);
        while let Some(first) = rest.first() {
            let belongs = |anchor: &&Anchor| {
                (!goes_by_key || anchor.own == first.own) && anchor.time - first.time <= length
            };
            let block;
            (block, rest) = rest.split_at(rest.iter().take_while(belongs).count());
            let sum = |(pairs, window): &(Pairs, Window)| {
                block
                    .iter()
                    .map(|anchor| self.count_for(anchor, *pairs, window))
                    .sum()
            };
            sums.push(counts.each_ref().map(sum));
        }
        sums
    }
}

/// A sum over blocks, with its standard error if the terms were only noise.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub sum: f64,
    pub error: f64,
}

impl Estimate {
    pub fn of(terms: impl IntoIterator<Item = f64>) -> Self {
        let add = |(sum, squares), term: f64| (sum + term, squares + term * term);
        let (sum, squares) = terms.into_iter().fold((0.0, 0.0), add);
        Self {
            sum,
            error: f64::sqrt(squares),
        }
    }

    /// How many errors it is above zero. One block alone gives 1 at most, however large its term is.
    pub fn score(self) -> f64 {
        if self.sum > 0.0 {
            self.sum / self.error
        } else {
            0.0
        }
    }
}

pub(super) fn width(window: &Window) -> i64 {
    window.end - window.start
}

/// With so many steps more at each end.
pub(super) fn widened(window: &Window, steps: i64) -> Window {
    window.start - steps..window.end + steps
}

pub(super) fn are_apart(one: &Window, other: &Window) -> bool {
    one.end <= other.start || other.end <= one.start
}
