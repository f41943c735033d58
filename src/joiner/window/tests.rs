//! `WindowJoiner` against the brute-force model.

use fastrand::Rng;

use crate::support::model::{Case, Rule, Sequence};
use crate::support::random::{pick, rows};
use crate::support::tables::sorted;
use crate::{How, Policy, Status, Value, WindowJoiner};

#[test]
fn equals_the_model_in_any_order() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let width = pick(rng, &[0, 2, 9, 400]);
        let span = pick(rng, &[3, 60, 400]);
        let keys = pick(rng, &[1, 5]);
        let base = pick(rng, &[0, i64::MIN, i64::MAX - span]);
        let count = pick(rng, &[30, 300]);
        let disorder = pick(rng, &[1, 1, 8, 400]);
        let mut sides =
            [count, pick(rng, &[30, 300])].map(|count| rows(rng, count, keys, span, base));
        for row in sides.iter_mut().flatten() {
            row.arrival = row.t.map_or(0, |t| t - base)
                + if rng.u8(0..20) == 0 {
                    rng.i64(0..disorder)
                } else {
                    0
                };
        }
        let rule = Rule::Window {
            lower: -width,
            upper: width,
            policy: Policy::NearestWaiting,
            sequence: Sequence::Arrival,
        };
        let case = Case {
            ends: Default::default(),
            calendar: None,
            criteria: Default::default(),
            rule,
            how: How::Inner,
            nulls_equal: false,
            cap: None,
            lateness: None,
            pause_every: None,
            sides,
        };
        let log = (0..2).flat_map(|side| {
            case.sides[side]
                .iter()
                .enumerate()
                .map(move |(id, row)| (row.arrival, side, id, row.key, row.t))
        });

        let (mut joiner, mut pairs) = (WindowJoiner::new(width as u64).keep_dropped(), Vec::new());
        for (_, side, id, key, t) in sorted(log.collect()) {
            match (key, t) {
                (Some(key), Some(t)) if side == 0 => pairs.extend(joiner.push_a(key, t, id)),
                (Some(key), Some(t)) => pairs.extend(joiner.push_b(key, t, id)),
                (None, Some(t)) => joiner.advance_to(t),
                _ => {}
            }
        }
        let expected = case.expected();
        assert_eq!(
            pairs
                .iter()
                .map(|pair| (pair.a_val, pair.b_val))
                .collect::<Vec<_>>(),
            expected.pairs,
            "seed {seed}"
        );

        let unmatched = expected
            .statuses
            .iter()
            .flatten()
            .filter(|status| **status == "unmatched")
            .count();
        assert_eq!(
            (
                joiner.late() as usize,
                joiner.evicted() as usize + joiner.waiting()
            ),
            (expected.late.len(), unmatched)
        );
        let waiting = joiner.drain();
        let dropped: Vec<_> = joiner.take_dropped().chain(waiting).collect();
        assert_eq!(dropped.len(), unmatched + expected.late.len());
        for event in dropped {
            let (Value::A(id) | Value::B(id)) = event.value;
            let side = usize::from(matches!(event.value, Value::B(_)));
            assert_eq!(
                event.status.to_string(),
                expected.statuses[side][id],
                "seed {seed}"
            );
        }
    }
}

#[test]
fn the_widest_window_spans_all_times() {
    let mut joiner = WindowJoiner::new(u64::MAX);
    joiner.push_b("k", i64::MAX, "b");
    assert_eq!(
        joiner.push_a("k", i64::MIN, "a").map(|pair| pair.t_b),
        Some(i64::MAX)
    );
}

#[test]
fn the_clock_outlasts_a_drain() {
    let mut joiner = WindowJoiner::<_, _, ()>::new(5).keep_dropped();
    joiner.push_a("k", 100, "waits");
    assert_eq!(joiner.drain().count(), 1);
    joiner.push_a("k", 94, "late");
    assert_eq!(
        joiner
            .take_dropped()
            .map(|event| event.status)
            .collect::<Vec<_>>(),
        [Status::Late]
    );
}
