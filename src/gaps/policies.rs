//! Joins the rows under each policy of the window join, and compares the pairs.
//!
//! These are the join's own rules, fed with keys and ticks alone.

use super::search::Point;
use crate::joiner::{Events, KeyId, Outcomes, Settings, driver_for};
use crate::spec::{Bounds, Choice, PerSide, Policy, RuleSpec, Side, counted};

const ALONE: u32 = u32::MAX;

pub(super) struct Matched {
    pub policy: Policy,
    pub pairs: usize,
    /// Its pairs that the default policy does not make.
    pub unlike_default: usize,
}

pub(super) struct Comparison {
    pub policies: Vec<Matched>,
    /// The rows of A that do not get the same partner from every policy.
    pub differing_rows: usize,
    /// Of the pairs of `optimal`, which leans to neither side.
    pub median_gap: Option<i128>,
}

/// One side in time order.
struct Columns {
    keys: Vec<KeyId>,
    ticks: Vec<i64>,
}

/// Also gives the number of keys.
fn in_time_order(points: PerSide<Vec<Point>>) -> (PerSide<Columns>, usize) {
    let mut ids = hashbrown::HashMap::new();
    let sides = points.map(|mut points| {
        points.sort_unstable_by_key(|(key, tick)| (*tick, *key));
        let id = |(key, _): &Point| {
            let next = ids.len() as KeyId;
            *ids.entry(*key).or_insert(next)
        };
        Columns {
            keys: points.iter().map(id).collect(),
            ticks: points.iter().map(|(_, tick)| *tick).collect(),
        }
    });
    (sides, ids.len())
}

/// For each row of A, its row of B.
fn partners(sides: &PerSide<Columns>, keys: usize, bounds: Bounds, policy: Policy) -> Vec<u32> {
    let rule = RuleSpec::Window {
        bounds,
        policy,
        capacity: PerSide::both(1),
        counts_candidates: false,
    };
    let mut driver = driver_for(
        rule,
        Settings {
            in_time_order: true,
            ..Settings::default()
        },
    );
    let mut events = sides.each_ref().map(|Columns { keys, ticks }| Events {
        keys,
        ticks,
        ..Events::default()
    });
    let mut out = Outcomes::default();
    driver.feed(&mut events, keys, usize::MAX, &mut out);
    driver.advance(None, &mut out);

    let mut partners = vec![ALONE; sides.a.ticks.len()];
    for pair in out.as_slice().iter().filter(|outcome| outcome.is_pair()) {
        partners[pair.known_row(Side::A) as usize] = pair.known_row(Side::B) as u32;
    }
    partners
}

impl Comparison {
    pub fn of(points: PerSide<Vec<Point>>, bounds: Bounds) -> Self {
        let (sides, keys) = in_time_order(points);
        let all = Vec::from_iter(
            Policy::ALL
                .iter()
                .map(|policy| partners(&sides, keys, bounds, *policy)),
        );
        let (rows, default, best) = (
            0..sides.a.ticks.len(),
            &all[0],
            &all[Policy::Optimal as usize],
        );
        let matched = |(policy, own): (&Policy, &Vec<u32>)| {
            let paired = || rows.clone().filter(|row| own[*row] != ALONE);
            Matched {
                policy: *policy,
                pairs: paired().count(),
                unlike_default: paired().filter(|row| own[*row] != default[*row]).count(),
            }
        };

        let gap = |row: usize| {
            Some(
                i128::from(*sides.b.ticks.get(best[row] as usize)?)
                    - i128::from(sides.a.ticks[row]),
            )
        };
        let mut gaps = Vec::from_iter(rows.clone().filter_map(gap));
        let middle = gaps.len() / 2;
        Self {
            policies: Policy::ALL.iter().zip(&all).map(matched).collect(),
            differing_rows: rows
                .clone()
                .filter(|row| all.iter().any(|own| own[*row] != default[*row]))
                .count(),
            median_gap: (!gaps.is_empty()).then(|| *gaps.select_nth_unstable(middle).1),
        }
    }

    pub fn verdict(&self) -> String {
        match self.differing_rows {
            0 => format!(
                "Within these bounds, every policy makes the same {}.",
                counted(self.policies[0].pairs, "pair")
            ),
            rows => format!(
                "Within these bounds, the policies differ on {} of A.",
                counted(rows, "row")
            ),
        }
    }
}
