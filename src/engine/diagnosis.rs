//! Why a join found no pair.
//!
//! An empty result is nearly always a mistake in the keys, the zones or the bounds. A front end shows both inputs to a
//! [`Diagnosis`] again, and gets a sentence on the likely cause. It runs only after such a result, so it costs a good
//! join nothing.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use datafusion::common::Result;

use super::inputs::compared::Compared;
use crate::columnar::TimeScale;
use crate::definition::TypedJoin;
use crate::joiner::{Calendar, ExactBounds, Stretch};
use crate::spec::{Bounds, LONGEST_TICKS, PerSide, RuleSpec, Side};

/// So many rows of each side are compared. All rows count for the ranges.
const SAMPLE_ROWS: usize = 1_000_000;

#[derive(Default)]
struct Seen {
    rows: usize,
    usable: usize,
    /// Those that end before they start.
    reversed: usize,
    range: Option<(i64, i64)>,
    /// Times by the hash of their key.
    times: HashMap<u64, Vec<i64>>,
    first_key: String,
}

/// Looks at both inputs again.
pub(crate) struct Diagnosis {
    typed: Arc<TypedJoin>,
    seen: PerSide<Seen>,
}

impl Diagnosis {
    pub fn new(typed: Arc<TypedJoin>) -> Self {
        Self {
            typed,
            seen: Default::default(),
        }
    }

    pub fn see(&mut self, side: Side, batch: &RecordBatch) -> Result<()> {
        look(batch, side, &self.typed, &mut self.seen[side])
    }

    /// `zone_option` is what the user calls the option that places times in a zone.
    pub fn likely_cause(mut self, zone_option: &str) -> Option<String> {
        for (side, seen) in Side::BOTH.into_iter().zip(self.seen.iter_mut()) {
            match seen {
                Seen { rows: 0, .. } => return Some(format!("{side} has no rows")),
                Seen {
                    usable: 0,
                    reversed: 1..,
                    ..
                } => {
                    return Some(format!(
                        "the rows of {side} end before they start: `time` is the start, and `end` the end"
                    ));
                }
                Seen { usable: 0, .. } => {
                    return Some(format!("every row of {side} lacks its key or its time"));
                }
                _ => seen
                    .times
                    .values_mut()
                    .for_each(|times| times.sort_unstable()),
            }
        }
        self.refused_candidates()
            .or_else(|| cause(&self.seen.a, &self.seen.b, &self.typed.scale, zone_option))
    }

    /// The least and greatest `tB - tA` of the candidates of a row of A at `time`.
    fn reach_from(&self, time: i128) -> (i128, i128) {
        if let (Some(bounds), RuleSpec::Window { .. } | RuleSpec::Interval { .. }) =
            (&self.typed.calendar_bounds, self.typed.rule)
        {
            let times = bounds.around(Stretch {
                first: time,
                last: time,
            });
            return (times.first - time, times.last - time);
        }
        match self.typed.rule {
            RuleSpec::Window { bounds, .. }
            | RuleSpec::Interval { bounds }
            | RuleSpec::Overlap { bounds }
            | RuleSpec::RangeAggregate { bounds, .. } => (bounds.lower, bounds.upper),
            RuleSpec::Aggregate { lower, upper } => (lower.unwrap_or(-LONGEST_TICKS), upper),
            RuleSpec::Temporal {
                direction,
                strict,
                tolerance,
            } => {
                let Bounds { lower, upper } = Bounds::of_versions(direction, strict, tolerance);
                (lower, upper)
            }
            RuleSpec::Lookups {
                direction,
                strict,
                tolerance,
                moves,
            } => {
                let Bounds { lower, upper } = Bounds::of_versions(direction, strict, tolerance);
                (moves.lower + lower, moves.upper + upper)
            }
            RuleSpec::Tumbling { size, offset, .. } => {
                let start = time - (time - offset).rem_euclid(size);
                let window = self
                    .typed
                    .local_days
                    .as_ref()
                    .map_or(start..start + size, |days| days.window_around(time));
                (window.start - time, window.end - 1 - time)
            }
        }
    }

    /// No pair was made. So if some rows fit by key and time, an option that tests such rows refused them all.
    fn refused_candidates(&self) -> Option<String> {
        let roles = &self.typed.inputs.b;
        let ends = [
            (&roles.valid_to, "has ended by then"),
            (&roles.deleted, "is deleted"),
        ];
        let ends: Vec<_> = ends
            .iter()
            .filter_map(|(role, how)| Some(format!("{how}, as '{}' says", role.as_ref()?.name)))
            .collect();
        let cause = match (&self.typed.spec.condition, ends.join(", or ")) {
            (Some(_), _) => {
                "the condition is true of no two rows that fit by key and time".to_owned()
            }
            (None, ends) if ends.is_empty() => return None,
            (None, ends) => format!("wherever B has a version for a row of A, that version {ends}"),
        };

        let has_candidate = |time: i128, others: &[i64]| {
            let (lower, upper) = self.reach_from(time);
            let first = others.partition_point(|other| i128::from(*other) < time + lower);
            others
                .get(first)
                .is_some_and(|other| i128::from(*other) <= time + upper)
        };
        let mut by_key = (self.seen.a.times.iter())
            .filter_map(|(key, times)| Some((times, self.seen.b.times.get(key)?)));
        by_key
            .any(|(times, others)| {
                times
                    .iter()
                    .any(|time| has_candidate((*time).into(), others))
            })
            .then_some(cause)
    }
}

fn cause(a: &Seen, b: &Seen, scale: &TimeScale, zone_option: &str) -> Option<String> {
    let (a_range, b_range) = (a.range?, b.range?);
    let mut causes = Vec::new();
    if !a.times.keys().any(|key| b.times.contains_key(key)) {
        let among = if a.usable.max(b.usable) > SAMPLE_ROWS {
            format!(" in their first {SAMPLE_ROWS} rows")
        } else {
            String::new()
        };
        causes.push(format!(
            "the sides have no key in common{among}: A has keys like '{}', B like '{}'",
            a.first_key, b.first_key
        ));
    }
    if a_range.1 < b_range.0 || b_range.1 < a_range.0 {
        let [a, b] = [a_range, b_range].map(|(first, last)| match last {
            i64::MAX => format!("from {} on", scale.show(first)),
            _ => format!("from {} to {}", scale.show(first), scale.show(last)),
        });
        causes.push(format!("the time ranges do not overlap: A runs {a}, B {b}"));
    }
    let (in_turn, nearest) = gaps(a, b);
    if let Some(offset) = steady(in_turn)
        .or_else(|| steady(nearest.clone()))
        .filter(|offset| *offset != 0)
    {
        let length = rounded(offset.abs(), scale);
        let relation = if offset > 0 { "later" } else { "earlier" };
        causes.push(format!(
            "B's times are {relation} than A's by a steady offset of about {length}; check the zones \
             ({zone_option}) and the bounds"
        ));
    } else if let Some(closest) = nearest
        .iter()
        .map(|gap| gap.abs())
        .min()
        .filter(|_| causes.is_empty())
    {
        let has_ends = scale.ends.iter().any(Option::is_some);
        causes.push(format!(
            "the closest rows with equal keys {} {} apart",
            if has_ends { "start" } else { "are" },
            scale.show_length(closest)
        ));
    }
    Some(causes.join("; "))
}

fn look(batch: &RecordBatch, side: Side, typed: &TypedJoin, seen: &mut Seen) -> Result<()> {
    let input = &typed.inputs[side];
    let compared = Compared::of(batch, side, typed)?;
    let Compared { ticks, keys, .. } = &compared;
    let hashes = (seen.usable < SAMPLE_ROWS)
        .then(|| compared.hashes())
        .transpose()?;
    let ranges = typed.ends[side].as_ref().zip(input.end.as_ref());
    let ends = ranges.map(|(own, end)| own.read(batch.column(end.column), ticks, &typed.scale));
    let (ends, valid) = ends.transpose()?.unzip();
    seen.rows += batch.num_rows();
    for row in compared.usable_rows() {
        if valid.iter().flatten().any(|valid| valid.is_null(row)) {
            seen.reversed += 1;
            continue;
        }
        let tick = ticks.value(row);
        let end = match &ends {
            Some(ends) if ends.is_null(row) => i64::MAX,
            Some(ends) => ends.value(row),
            None => tick,
        };
        seen.range = Some(seen.range.map_or((tick, end), |(first, last)| {
            (first.min(tick), last.max(end))
        }));
        if seen.usable == 0 {
            let texts = keys[..input.keys.len()]
                .iter()
                .map(|key| arrow::util::display::array_value_to_string(key, row));
            seen.first_key = texts
                .collect::<Result<Vec<_>, _>>()?
                .join(", ")
                .chars()
                .take(60)
                .collect();
        }
        if let Some(hashes) = hashes.as_ref().filter(|_| seen.usable < SAMPLE_ROWS) {
            seen.times.entry(hashes[row]).or_default().push(tick);
        }
        seen.usable += 1;
    }
    Ok(())
}

/// The gaps if each key's rows are paired first with first, and from each row of A to its nearest.
fn gaps(a: &Seen, b: &Seen) -> (Vec<i128>, Vec<i128>) {
    let (mut in_turn, mut nearest) = (Vec::new(), Vec::new());
    for (a, b) in a
        .times
        .iter()
        .filter_map(|(key, times)| Some((times, b.times.get(key)?)))
    {
        let gap = |a: &i64, b: &i64| i128::from(*b) - i128::from(*a);
        in_turn.extend(a.iter().zip(b).map(|(a, b)| gap(a, b)));
        nearest.extend(a.iter().filter_map(|time| {
            let after = b.partition_point(|other| other < time);
            b[after.saturating_sub(1)..b.len().min(after + 1)]
                .iter()
                .map(|other| gap(time, other))
                .min_by_key(|gap| gap.abs())
        }));
    }
    (in_turn, nearest)
}

/// The median, if most gaps lie within a twentieth of it.
fn steady(mut gaps: Vec<i128>) -> Option<i128> {
    gaps.sort_unstable();
    let median = *gaps.get(gaps.len() / 2)?;
    let close = gaps
        .iter()
        .filter(|gap| (**gap - median).abs() * 20 <= median.abs())
        .count();
    (gaps.len() > 1 && 5 * close >= 3 * gaps.len()).then_some(median)
}

/// To the quarter hour, minute or second, where that is within a twentieth.
fn rounded(length: i128, scale: &TimeScale) -> String {
    let second = 10_i128.saturating_pow(scale.places() as u32);
    let steps = [900, 60, 1]
        .map(|seconds| second.saturating_mul(seconds))
        .into_iter()
        .filter(|_| scale.counts_seconds());
    let round = steps
        .map(|step| (length + step / 2) / step * step)
        .find(|round| (round - length).abs() * 20 <= length);
    scale.show_length(round.unwrap_or(length))
}
