//! Lengths that people would choose, for bounds, bars and the marks on an axis, and how people write them.
//!
//! Times that count seconds get the steps of the clock, such as 15 minutes. Plain numbers get those of the decimals.

use std::ops::RangeInclusive;

use crate::columnar::{TimeScale, decimal_text};

const MINUTE: i128 = 60;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

/// One, two and five times each power of ten.
fn decimal() -> impl Iterator<Item = i128> {
    (0..25).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i128.pow(power)))
}

/// In ticks, if those count seconds.
fn second(scale: &TimeScale) -> Option<i128> {
    (scale.counts_seconds() && scale.places() <= 9).then(|| 10_i128.pow(scale.places() as u32))
}

/// In ticks, from one on.
pub(super) fn round_lengths(scale: &TimeScale) -> Vec<i128> {
    let Some(second) = second(scale) else {
        return decimal().collect();
    };
    let of_sixty = [1, MINUTE]
        .into_iter()
        .flat_map(|unit| [1, 2, 5, 10, 15, 30].map(|count| count * unit));
    let hours = [1, 2, 3, 6, 12].map(|count| count * HOUR);
    let seconds = of_sixty
        .chain(hours)
        .chain(decimal().take(45).map(|days| days * DAY));
    decimal()
        .take_while(|ticks| *ticks < second)
        .chain(seconds.map(|seconds| seconds * second))
        .collect()
}

/// Those of the clock and the week, in ticks.
pub(super) fn periods(scale: &TimeScale) -> Vec<i128> {
    let lengths = second(scale)
        .into_iter()
        .flat_map(|second| [1, MINUTE, HOUR, DAY, 7 * DAY].map(|own| own * second));
    lengths.collect()
}

/// Widens each end by a tenth at most, to a round length. Gaps are multiples of `grid` apart, so a finer one adds nothing.
pub(super) fn rounded_out(
    bounds: RangeInclusive<i128>,
    grid: i128,
    scale: &TimeScale,
) -> RangeInclusive<i128> {
    let (lower, upper) = bounds.into_inner();
    let step = round_lengths(scale)
        .into_iter()
        .rfind(|step| (grid..=(upper - lower) / 10).contains(step));
    let down = |gap: i128| gap - gap.rem_euclid(step.unwrap_or(1));
    down(lower)..=-down(-upper)
}

/// To about a hundredth of the bounds' width. More digits would say nothing.
pub(super) fn rounded_within(gap: i128, bounds: &RangeInclusive<i128>, scale: &TimeScale) -> i128 {
    let finest = ((bounds.end() - bounds.start()) / 100).min(gap.abs() / 10);
    let step = round_lengths(scale)
        .into_iter()
        .rfind(|step| *step <= finest)
        .unwrap_or(1);
    (gap + step / 2).div_euclid(step) * step
}

/// As in `7m20s` and `1.5ms`, which read well one above the other. Options take this form too.
pub(super) fn in_words(ticks: i128, scale: &TimeScale) -> String {
    const SECOND: i128 = 1_000_000_000;
    let Some(second) = second(scale).filter(|_| ticks != 0) else {
        return scale.show_length(ticks);
    };
    let (mut text, mut nanos) = (
        String::from(if ticks < 0 { "-" } else { "" }),
        ticks.abs() * (SECOND / second),
    );
    let small_units = [(0, "ns"), (3, "us"), (6, "ms"), (9, "s")];
    let (places, last_unit) = small_units[(nanos.ilog10() as usize / 3).min(3)];
    for (seconds, unit) in [(DAY, "d"), (HOUR, "h"), (MINUTE, "m")] {
        text.extend(
            (nanos >= seconds * SECOND).then(|| format!("{}{unit}", nanos / (seconds * SECOND))),
        );
        nanos %= seconds * SECOND;
    }
    text.extend((nanos > 0).then(|| decimal_text(nanos, places) + last_unit));
    text
}
