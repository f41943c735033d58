//! Tells a peak that true partners make from one that chance or the clock has made.
//!
//! | Unrelated rows that | make | which fails because |
//! |---|---|---|
//! | come in bursts | a spike where two bursts meet | a true peak shows all through the inputs |
//! | follow a daily rhythm, or lie on a grid | a peak for each period | a true peak has no equals |
//! | are busy at the same times | a hump around zero | one side's rows have that hump among themselves too |

use super::sample::{Blocks, Estimate, Pairs, Sample, Window, are_apart, widened, width};
use super::scan::strength;

/// For few pairs, flanks as wide as the window tell too little. These have so many of its widths each.
const WIDE_FLANKS: i64 = 8;
/// A rival with this share of a peak's surplus is as good as it.
const EQUAL_SHARE: f64 = 0.6;
/// The same for rows that follow a timetable. Each then has a pair with its partner of the day before too, and only the
/// days on which it does not run tell the true peak from those echoes.
const EQUAL_ECHO: f64 = 0.95;
/// More than two witnesses can give. A stray row has a pair with every row of its key, and makes no rival by that.
const SOME_EVIDENCE: f64 = 6.0;

/// A window, and what all counted anchors say of it.
#[derive(Clone)]
pub(super) struct Peak {
    pub window: Window,
    /// The pairs that it has more than its flanks.
    pub surplus: f64,
    strength: f64,
}

fn with_flanks(window: &Window) -> Window {
    widened(window, width(window) / 2)
}

/// From the pairs in a window, and those in it with its flanks.
fn surplus(inside: f64, around: f64) -> f64 {
    2.0 * inside - around
}

impl Peak {
    pub fn at(sample: &Sample, window: Window) -> Self {
        let [inside, around] =
            [&window, &with_flanks(&window)].map(|window| sample.count(Pairs::Real, window));
        Self {
            window,
            surplus: surplus(inside, around),
            strength: strength(inside, around - inside, sample.counted()),
        }
    }

    /// Widens and moves the window for as long as that makes it clearly stronger. It then holds most of the peak's pairs.
    pub fn fitted(mut self, sample: &Sample) -> Self {
        loop {
            let (Window { start, end }, length) = (self.window.clone(), width(&self.window));
            let step = 2 * (length / 8).max(1);
            let moves = [
                (-step, -step),
                (step, step),
                (-step, 0),
                (0, step),
                (-length, 0),
                (0, length),
                (-length, length),
            ];
            let moved =
                moves.map(|(earlier, later)| Self::at(sample, start + earlier..end + later));
            match moved
                .into_iter()
                .max_by(|one, other| one.strength.total_cmp(&other.strength))
            {
                Some(best) if best.strength > 1.01 * self.strength.max(0.0) => self = best,
                _ => return self,
            }
        }
    }

    /// `needed` is the logarithm of the odds against chance that are asked for.
    pub fn is_beyond_chance(&self, sample: &Sample, needed: f64) -> bool {
        self.surplus > 0.0
            && (self.evidence_over_time(sample) >= needed
                || self.evidence_over_keys(sample) >= needed)
            && self.is_more_than_shared_business(sample)
    }

    pub fn has_equals(&self, sample: &Sample, rivals: impl Iterator<Item = Window>) -> bool {
        let share = if self.is_unambiguous(sample) {
            EQUAL_ECHO
        } else {
            EQUAL_SHARE
        };
        let mut equals = vec![self.window.clone()];
        for rival in rivals {
            let is_new = equals.iter().all(|equal| are_apart(equal, &rival));
            let is_equal = |rival: Self| {
                rival.surplus >= share * self.surplus
                    && rival.evidence_over_time(sample) >= SOME_EVIDENCE
            };
            if is_new && is_equal(Self::at(sample, rival.clone())) {
                equals.push(rival);
            }
        }
        // One equal can be a second clock, or a change to summer time.
        equals.len() > 2
    }

    /// Whether most anchors have a pair in it, though few have a row of their own side and key as near.
    fn is_unambiguous(&self, sample: &Sample) -> bool {
        let neighbours = sample.count(Pairs::OwnSide, &widened(&(0..1), width(&self.window) / 2));
        self.surplus >= 0.5 * sample.counted()
            && sample.rows_for_each * neighbours <= 0.2 * self.surplus
    }

    /// Each stretch of time is one witness, however many rows it has.
    pub fn evidence_over_time(&self, sample: &Sample) -> f64 {
        let length = width(&self.window);
        let windows = [
            self.window.clone(),
            with_flanks(&self.window),
            widened(&self.window, WIDE_FLANKS * length),
        ];
        let blocks = sample.count_by(
            Blocks::ByTime(2 * length),
            windows.map(|window| (Pairs::Real, window)),
        );
        let score = Estimate::of(
            blocks
                .iter()
                .map(|[inside, around, _]| surplus(*inside, *around)),
        )
        .score();

        // By Hoeffding's bound, on the share of each witness's pairs that lie inside.
        let witnesses = blocks.iter().filter(|[.., wide]| *wide > 0.0);
        let shares = Vec::from_iter(witnesses.map(|[inside, _, wide]| inside / wide));
        let by_chance = 1.0 / (1 + 2 * WIDE_FLANKS) as f64;
        let share = (shares.iter().sum::<f64>() / shares.len() as f64).max(by_chance);
        let part = |seen: f64, expected: f64| {
            if seen > 0.0 {
                seen * (seen / expected).ln()
            } else {
                0.0
            }
        };
        let divergence = part(share, by_chance) + part(1.0 - share, 1.0 - by_chance);
        (shares.len() as f64 * divergence).max(score * score / 2.0)
    }

    /// Each key is one witness. That serves where the delays are too long for the inputs to have many stretches.
    fn evidence_over_keys(&self, sample: &Sample) -> f64 {
        let counts = [
            (Pairs::Real, self.window.clone()),
            (Pairs::Shuffled, self.window.clone()),
            (Pairs::OwnSide, self.on_own_side(sample)),
        ];
        let keys = sample.count_by(Blocks::ByKeyAndTime(i64::MAX), counts);
        let beyond =
            |[real, shuffled, own]: &[f64; 3]| real - shuffled - sample.rows_for_each * own;
        Estimate::of(keys.iter().map(beyond)).score().powi(2) / 2.0
    }

    /// The same gaps, between two rows of one side.
    fn on_own_side(&self, sample: &Sample) -> Window {
        let zero = sample.steps(0);
        self.window.start - zero..self.window.end - zero
    }

    fn is_more_than_shared_business(&self, sample: &Sample) -> bool {
        let own = self.on_own_side(sample);
        let counts = [
            (Pairs::Real, self.window.clone()),
            (Pairs::Real, with_flanks(&self.window)),
            (Pairs::OwnSide, own.clone()),
            (Pairs::OwnSide, with_flanks(&own)),
        ];
        let blocks = sample.count_by(Blocks::ByKeyAndTime(2 * width(&own)), counts);
        let surpluses = blocks.iter().map(|all| {
            (
                surplus(all[0], all[1]),
                sample.rows_for_each * surplus(all[2], all[3]),
            )
        });
        let own = Estimate::of(surpluses.clone().map(|(_, own)| own));
        let beyond = Estimate::of(surpluses.map(|(real, own)| real - own));
        own.score() < 1.5 || own.sum <= 0.25 * self.surplus || beyond.score() >= 4.0
    }
}
