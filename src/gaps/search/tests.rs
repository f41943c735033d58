//! Generated pairs of inputs, whose true partners are known. Ticks are milliseconds.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::{Point, Survey};

const DAY: f64 = 86_400_000.0;
const PERIODS: [i128; 4] = [60_000, 3_600_000, 86_400_000, 604_800_000];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

fn normal(rng: &mut Rng) -> f64 {
    (2.0 * exponential(rng)).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// How the events of an input come.
#[derive(Debug, Clone, Copy)]
struct Traffic {
    rows: usize,
    days: f64,
    /// With 0, each row has a key of its own.
    keys: u64,
    has_rhythm: bool,
    /// The mean number of rows in a burst, how long it lasts, and whether its rows share a key.
    bursts: Option<(f64, f64, bool)>,
}

impl Traffic {
    fn any(rng: &mut Rng) -> Self {
        Self {
            rows: pick(rng, &[1000, 2000]),
            days: pick(rng, &[2.0, 7.0, 30.0]),
            keys: pick(rng, &[1, 1, 3, 40, 400, 0]),
            has_rhythm: rng.bool(),
            bursts: rng.bool().then(|| {
                (
                    pick(rng, &[4.0, 12.0]),
                    pick(rng, &[60e3, 600e3]),
                    rng.bool(),
                )
            }),
        }
    }

    /// Two inputs with the same `clock` have their bursts at the same times.
    fn events(self, clock: &mut Rng, rng: &mut Rng) -> Vec<Point> {
        let (size, length, shares_key) = self.bursts.unwrap_or((1.0, 0.0, false));
        let key = |rng: &mut Rng| rng.u64(..self.keys.max(1)).min(rng.u64(..self.keys.max(1)));
        let mut events = Vec::new();
        while events.len() < self.rows {
            let (start, own) = (clock.f64() * self.days * DAY, key(clock));
            if self.has_rhythm
                && clock.f64() > (std::f64::consts::PI * start / DAY).sin().powi(6) + 0.02
            {
                continue;
            }
            let count = match self.bursts {
                Some(_) => (0..64 * size as usize)
                    .filter(|_| rng.u8(..64) == 0)
                    .count(),
                None => 1,
            };
            for _ in 0..count {
                let key = if shares_key { own } else { key(rng) };
                events.push((key, (start + rng.f64() * length) as i64));
            }
        }
        if self.keys == 0 {
            rng.shuffle(&mut events);
            (0..)
                .zip(&mut events)
                .for_each(|(key, event)| event.0 = key);
        }
        events
    }
}

fn peaks(mut a: Vec<Point>, mut b: Vec<Point>) -> Vec<RangeInclusive<i128>> {
    a.sort_unstable();
    b.sort_unstable();
    Survey::new(&a, &b, &PERIODS).unwrap().peaks()
}

fn seeds() -> std::ops::Range<u64> {
    0..50
}

#[test]
fn the_bounds_hold_nearly_all_true_pairs_and_not_much_more() {
    let mut widths = Vec::new();
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let traffic = Traffic::any(rng);
        let offset = pick(rng, &[0.0, 437e3, -3600e3, 19_800e3]);
        let (shape, scale, answered) = (
            rng.u8(..5),
            pick(rng, &[20.0, 500.0, 3000.0]),
            pick(rng, &[1.0, 0.9, 0.6]),
        );
        let a = traffic.events(&mut rng.fork(), rng);

        let (mut b, mut gaps) = (Vec::new(), Vec::new());
        for (key, time) in &a {
            let delay = match shape {
                0 => 2.0 * rng.f64() - 1.0,
                1 => normal(rng),
                2 => exponential(rng),
                3 => normal(rng).exp(),
                _ => -(1.4 * normal(rng)).exp(),
            };
            if rng.f64() < answered {
                gaps.push((offset + scale * delay) as i64);
                b.push((*key, time + gaps[gaps.len() - 1]));
            }
        }
        let strangers = traffic.events(&mut rng.fork(), rng).into_iter();
        b.extend(strangers.take(pick(rng, &[0, a.len() / 5, a.len()])));

        let about = format!("seed {seed}: {traffic:?}, shape {shape} of {scale} at {offset}");
        let peaks = peaks(a, b);
        let [bounds] = &peaks[..] else {
            panic!("{about}: {peaks:?}")
        };
        let held = gaps
            .iter()
            .filter(|gap| bounds.contains(&(**gap).into()))
            .count();
        assert!(
            100 * held >= 95 * gaps.len(),
            "{about}: {bounds:?} holds {held} of {}",
            gaps.len()
        );
        gaps.sort_unstable();
        let needed = gaps[gaps.len() * 995 / 1000] - gaps[gaps.len() * 5 / 1000];
        widths.push((bounds.end() - bounds.start()) as f64 / needed as f64);
    }
    // Where the delays are nearly as long as a burst, the bounds may take in all of it.
    widths.sort_by(f64::total_cmp);
    assert!(
        widths[widths.len() / 2] < 1.5 && widths[widths.len() * 9 / 10] < 5.0,
        "{widths:?}"
    );
}

#[test]
fn unrelated_inputs_have_no_peak() {
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (traffic, clock) = (Traffic::any(rng), rng.fork());
        let is_busy_together = traffic.bursts.is_some() && rng.bool();
        let grid = pick(rng, &[1, 1, 1000, 300_000]);
        let [a, b] = [
            clock.clone(),
            if is_busy_together { clock } else { rng.fork() },
        ]
        .map(|mut clock| {
            let events = traffic.events(&mut clock, rng).into_iter();
            // People often type round times.
            Vec::from_iter(
                events.map(|(key, time)| (key, time - time % grid * i64::from(rng.u8(..3) > 0))),
            )
        });
        assert_eq!(
            peaks(a, b),
            [],
            "seed {seed}: {traffic:?}, grid {grid}, together {is_busy_together}"
        );
    }
}

#[test]
fn a_few_rows_are_enough_where_each_key_has_one_pair() {
    let rng = &mut Rng::with_seed(1);
    let a = Vec::from_iter((0..8).map(|key| (key, rng.i64(..1).rem_euclid(1 << 30))));
    let b = Vec::from_iter(a.iter().map(|(key, time)| (*key, time + 500 + *key as i64)));
    assert_eq!(peaks(a.clone(), b.clone()), [500..=507]);
    assert_eq!(peaks(b[1..].to_vec(), a.clone()), [-507..=-501]);
    assert_eq!(peaks(a.clone(), b[1..].to_vec()), [501..=507]);
    assert_eq!(peaks(a[..1].to_vec(), b), []);
}

#[test]
fn the_bounds_of_a_few_pairs_reach_across_the_holes_between_them() {
    let rng = &mut Rng::with_seed(1);
    let a = Vec::from_iter((0..12).map(|key| (key, rng.i64(0..1 << 30))));
    let delays = [0, 1, 2, 3, 4, 5, 6, 7, 30, 31, 34, 35];
    let b = Vec::from_iter(
        a.iter()
            .zip(delays)
            .map(|((key, time), delay)| (*key, time + delay)),
    );
    assert_eq!(peaks(a, b), [0..=35]);
}

#[test]
fn delays_as_long_as_the_inputs_show_by_their_keys() {
    let rng = &mut Rng::with_seed(1);
    let a = Vec::from_iter((0..500).map(|key| (key, rng.i64(0..30) * DAY as i64)));
    let b = Vec::from_iter(
        a.iter()
            .map(|(key, time)| (*key, time + rng.i64(2..=12) * DAY as i64)),
    );
    assert_eq!(peaks(a, b), [2 * DAY as i128..=12 * DAY as i128]);
}

#[test]
fn a_second_peak_joins_the_first_unless_chance_fills_the_space_between() {
    let rng = &mut Rng::with_seed(1);
    let times = Vec::from_iter((0..1000).map(|_| rng.i64(0..DAY as i64)));
    let sides = |key: fn(u64) -> u64| {
        let side = |delay: fn(u64) -> i64| {
            Vec::from_iter(
                (0..)
                    .zip(&times)
                    .map(|(row, time)| (key(row), time + delay(row))),
            )
        };
        peaks(
            side(|_| 0),
            side(|row| if row % 4 == 0 { 3_600_000 } else { 0 }),
        )
    };
    assert_eq!(sides(|row| row), [0..=3_600_000]);
    assert_eq!(sides(|_| 0), [0..=0, 3_600_000..=3_600_000]);
}

#[test]
fn a_timetable_has_a_peak_unless_its_echoes_are_as_high() {
    let rng = &mut Rng::with_seed(1);
    let mut runs = |days: u64, share: f64| {
        let all = (0..60 * days).map(|run| {
            (
                run % 60,
                (run / 60) as i64 * DAY as i64 + (run % 60) as i64 * 900_000,
            )
        });
        let a = Vec::from_iter(all.filter(|_| rng.f64() < share));
        let b = Vec::from_iter(
            a.iter()
                .map(|(key, time)| (*key, time + 60_000 * rng.i64(-5..=30))),
        );
        peaks(a, b)
    };
    assert_eq!(runs(14, 0.9), [-300_000..=1_800_000]);
    assert_eq!(runs(40, 1.0), []);
}

#[test]
fn times_at_the_ends_of_their_type_hide_no_peak() {
    let rng = &mut Rng::with_seed(1);
    let mut a = Vec::from_iter((0..300).map(|_| (0, rng.i64(0..1 << 40))));
    let mut b = Vec::from_iter(
        a.iter()
            .map(|(key, time)| (*key, time + 1_000_000 + rng.i64(0..100_000))),
    );
    a.extend([(0, i64::MIN), (0, i64::MAX)]);
    b.extend([(0, i64::MIN), (0, i64::MAX)]);
    let [bounds] = &peaks(a, b)[..] else { panic!() };
    assert!(
        (900_000..1_002_000).contains(bounds.start())
            && (1_098_000..1_200_000).contains(bounds.end())
    );
}

#[test]
fn any_few_rows_give_bounds_that_hold_pairs_or_none() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (count, keys, spread) = (rng.usize(1..60), pick(rng, &[1, 3, 1000]), rng.u32(0..64));
        let a = Vec::from_iter((0..count).map(|_| (rng.u64(..keys), rng.i64(..) >> spread)));
        let (offset, jitter) = (rng.i64(..) >> rng.u32(0..64), rng.u32(0..64));
        let moved = |(key, time): &Point| {
            (
                *key,
                time.saturating_add(offset)
                    .saturating_add(rng.i64(..) >> jitter),
            )
        };
        let b = Vec::from_iter(a.iter().map(moved));
        for bounds in peaks(a.clone(), b.clone()) {
            let pairs = a.iter().flat_map(|one| {
                b.iter()
                    .filter(move |other| one.0 == other.0)
                    .map(move |other| (one.1, other.1))
            });
            assert!(
                pairs
                    .filter(|(a, b)| bounds.contains(&(i128::from(*b) - i128::from(*a))))
                    .count()
                    > 2,
                "seed {seed}"
            );
        }
    }
}
