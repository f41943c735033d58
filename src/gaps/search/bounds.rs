//! From a peak to bounds that hold nearly all of its pairs.
//!
//! Delays have long tails, which sink into the pairs of chance well before they end. So each side of the peak is cut into
//! shells that double in width, and a shell belongs to the peak while it is denser than the next. The bound is then drawn
//! in for as long as that surely loses few pairs. Where chance leaves that in doubt, it stays wide.

use super::evidence::Peak;
use super::sample::{Blocks, Estimate, Pairs, Sample, Window, width};

/// The share of the peak's pairs that each bound may seem to leave out, and may in truth.
const SEEMS_LOST: f64 = 0.004;
const MAY_BE_LOST: f64 = 0.02;
/// Within a burst, chance itself falls off with the distance. No steeper fall than this is put down to that.
const STEEPEST_CHANCE: f64 = 1.5;
const FEW_PAIRS: f64 = 25.0;

/// One side of a peak. Distances count outwards from its middle.
struct Tail<'a> {
    sample: &'a Sample,
    peak: &'a Peak,
    is_upper: bool,
}

impl Tail<'_> {
    fn window(&self, from: i64, to: i64) -> Window {
        let middle = self.peak.window.start.midpoint(self.peak.window.end);
        if self.is_upper {
            middle + from..middle + to
        } else {
            middle - to..middle - from
        }
    }

    /// The pairs between two distances, less as many as are in as many steps just beyond.
    fn surplus(&self, from: i64, to: i64, steepness: f64) -> Estimate {
        let counts =
            [self.window(from, to), self.window(to, 3 * to)].map(|window| (Pairs::Real, window));
        let weight = steepness * (to - from) as f64 / (2 * to) as f64;
        let blocks = self
            .sample
            .count_by(Blocks::ByKeyAndTime(to - from.max(0)), counts);
        Estimate::of(
            blocks
                .iter()
                .map(|[inside, beyond]| inside - weight * beyond),
        )
    }

    /// How much denser a shell is than the next among one side's own rows, as far as that is clear.
    fn steepness(&self, from: i64) -> f64 {
        let [inside, beyond] = [from..2 * from, 2 * from..6 * from]
            .map(|shell| self.sample.count(Pairs::OwnSide, &shell));
        (4.0 * (inside - inside.sqrt()) / (beyond + 1.0)).clamp(1.0, STEEPEST_CHANCE)
    }

    fn bound(&self) -> i64 {
        let core = width(&self.peak.window) / 2;
        let (mut end, mut pairs) = (core, self.peak.surplus);
        let most = 1.3 * self.sample.counted();
        while end < width(&self.sample.extent) {
            // Among a few pairs, an empty shell does not show that the peak has ended.
            let further = self.sample.count(Pairs::Real, &self.window(end, 8 * end));
            if pairs < FEW_PAIRS && further > 0.0 && pairs + further <= most {
                end *= 2;
                continue;
            }
            let shell = self.surplus(end, 2 * end, self.steepness(end));
            end *= 2;
            // No anchor has two true partners. If the peak itself had no more than that, this is the rest of a burst.
            let is_of_a_burst = self.peak.surplus <= most && pairs + shell.sum > most;
            if is_of_a_burst || shell.score() <= 1.5 || shell.sum <= SEEMS_LOST * pairs {
                // A tail that chance has only just begun to hide may go on for another shell.
                let has_tail = end > 2 * core || shell.score() > 0.5;
                end <<= u32::from(has_tail && shell.sum + 2.0 * shell.error > MAY_BE_LOST * pairs);
                break;
            }
            pairs += shell.sum;
        }

        let loses_few = |bound: i64| {
            if self.sample.count(Pairs::Real, &self.window(bound, end)) <= SEEMS_LOST * pairs {
                return true;
            }
            let lost = self.surplus(bound, end, 1.0);
            // Far fewer pairs than beyond mean that something else lies there, which says nothing of chance.
            (-3.0 * lost.error..=SEEMS_LOST * pairs).contains(&lost.sum)
                && lost.sum + 1.5 * lost.error <= MAY_BE_LOST * pairs
        };
        let (mut too_near, mut bound) = (-core, end);
        while bound - too_near > 1 {
            let middle = too_near.midpoint(bound);
            *(if loses_few(middle) {
                &mut bound
            } else {
                &mut too_near
            }) = middle;
        }
        bound
    }
}

pub(super) fn bounds_of(sample: &Sample, peak: &Peak) -> Window {
    let [lower, upper] = [false, true].map(|is_upper| {
        let tail = Tail {
            sample,
            peak,
            is_upper,
        };
        let bound = tail.bound();
        tail.window(bound, bound).start
    });
    lower.min(upper - 1)..upper
}
