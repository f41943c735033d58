//! The whole search, from the rows to bounds in ticks, and the counts for a picture.
//!
//! Scans go from the widest range that they can afford to ever narrower ones. They are made around a gap of zero, and
//! around the gap between the inputs' first rows, which is near the offset if both hold the same events.

use std::ops::{Range, RangeInclusive};

use super::bounds::bounds_of;
use super::evidence::Peak;
use super::sample::{Pairs, Point, Sample, Window, are_apart, widened, width};
use super::scan::{Find, MOST_WINDOWS, Scan};

/// Each range is so many times narrower than the one before.
const ZOOM: i64 = 8;
const MOST_TESTED: usize = 200;
/// The share of a peak's pairs that its core has.
const CORE_SHARE: f64 = 0.2;
/// The logarithm of the odds against chance that a peak needs, beyond those that trying so many windows costs.
const ODDS: f64 = 5.0;
/// A further peak counts from this share of the first one's pairs.
const FURTHER_SHARE: f64 = 0.02;

pub(crate) struct Survey {
    sample: Sample,
    /// The periods of the clock that the rows may follow, in steps.
    periods: Vec<i64>,
    scans: Vec<Scan>,
    /// The widest range that has been scanned around each place.
    scanned: Vec<Window>,
    /// The strongest first. The first is the one to join within.
    peaks: Vec<Window>,
    /// There are none because each has its equals.
    pub repeats: bool,
}

impl Survey {
    /// Each side is sorted, and `periods` are in ticks. `None` if the sides have no key in common.
    pub fn new(a: &[Point], b: &[Point], periods: &[i128]) -> Option<Self> {
        let sample = Sample::new(a, b)?;
        let periods = periods
            .iter()
            .filter(|period| *period / sample.step() < width(&sample.extent).into());
        let mut survey = Self {
            periods: periods
                .map(|period| (period / sample.step()) as i64)
                .collect(),
            scans: Vec::new(),
            scanned: Vec::new(),
            peaks: Vec::new(),
            repeats: false,
            sample,
        };
        survey.scan_all();
        survey.find_peaks();
        Some(survey)
    }

    fn scan_all(&mut self) {
        let (extent, zero) = (self.sample.extent.clone(), self.sample.steps(0));
        for (middle, is_first) in [(zero.clamp(extent.start, extent.end), true), (0, false)] {
            let (mut reach, mut is_widest) = (width(&extent), true);
            // While both places lie well within a range, the first has been scanned for both.
            while !is_first && reach / 2 > zero.abs() {
                reach /= ZOOM;
            }
            while reach > 0 {
                let range = extent.start.max(middle - reach)..extent.end.min(middle + reach);
                let scan = Scan::of(&self.sample, &range);
                let is_coarse = scan.as_ref().map(|scan| scan.is_coarse);
                self.scans.extend(scan);
                if is_coarse.is_some() && std::mem::take(&mut is_widest) {
                    self.scanned.push(range);
                }
                reach = if is_coarse == Some(false) {
                    0
                } else {
                    reach / ZOOM
                };
            }
        }
    }

    fn needed_odds(&self) -> f64 {
        let tried: usize = self
            .scans
            .iter()
            .map(|scan| scan.pairs.min(MOST_WINDOWS))
            .sum();
        (tried as f64).ln() + ODDS
    }

    fn is_beyond_chance(&self, peak: &Peak) -> bool {
        peak.is_beyond_chance(&self.sample, self.needed_odds())
    }

    fn has_equals(&self, peak: &Peak) -> bool {
        let shifts = self.periods.iter().flat_map(|period| [-period, *period]);
        let shifted = shifts.map(|shift| peak.window.start + shift..peak.window.end + shift);
        let found = self
            .scans
            .iter()
            .flat_map(|scan| scan.rivals_of(&peak.window));
        peak.has_equals(&self.sample, found.chain(shifted))
    }

    /// A peak may be a hump with the true one on top, or far wider than its pairs need. So this looks inside it for the
    /// narrowest that still has a good share of them, and fits a window to that.
    fn core_of(&self, mut peak: Peak) -> Peak {
        let wanted = CORE_SHARE * peak.surplus.min(self.sample.counted());
        while let Some(scan) = Scan::of(&self.sample, &widened(&peak.window, width(&peak.window))) {
            let is_narrower = |window: &Window| 2 * width(window) <= width(&peak.window);
            let narrower = scan.promising().filter(|find| is_narrower(&find.window));
            let inner = narrower
                .map(|find| Peak::at(&self.sample, find.window.clone()))
                .filter(|inner| inner.surplus >= wanted && self.is_beyond_chance(inner))
                .map(|inner| inner.fitted(&self.sample))
                .find(|inner| {
                    !self.has_equals(inner)
                        && !inner.has_equals(&self.sample, scan.rivals_of(&inner.window))
                });
            match inner {
                Some(inner) if is_narrower(&inner.window) => peak = inner,
                Some(inner) => return inner,
                None => break,
            }
        }
        peak
    }

    fn find_peaks(&mut self) {
        let mut finds = Vec::from_iter(self.scans.iter().flat_map(Scan::promising).cloned());
        finds.sort_by(|one, other| other.strength.total_cmp(&one.strength));
        finds.truncate(MOST_TESTED);
        for find in &finds {
            let peak = Peak::at(&self.sample, find.window.clone());
            if self.is_beyond_chance(&peak) {
                let peak = peak.fitted(&self.sample);
                self.repeats = self.has_equals(&peak);
                if !self.repeats {
                    self.peaks = self.with_further_peaks(self.core_of(peak), &finds);
                    return;
                }
            }
        }
    }

    /// The bounds of each.
    fn with_further_peaks(&self, peak: Peak, finds: &[Find]) -> Vec<Window> {
        let (mut all, mut pairs) = (vec![bounds_of(&self.sample, &peak)], peak.surplus);
        let (widest, mut seen) = (8 * width(&all[0]).max(2), all.clone());
        for Find { window, .. } in finds {
            if !seen.iter().all(|other| are_apart(window, other)) {
                continue;
            }
            let further = Peak::at(&self.sample, window.clone());
            if !self.is_further_peak(&further, pairs) {
                continue;
            }
            seen.push(further.window.clone());
            let further = self.core_of(further.fitted(&self.sample));
            if width(&further.window) > widest || !self.is_further_peak(&further, pairs) {
                continue;
            }
            pairs += further.surplus;
            let bounds = bounds_of(&self.sample, &further);
            let both = bounds.start.min(all[0].start)..bounds.end.max(all[0].end);
            // Where chance puts few pairs between them, one join can have both.
            match self.sample.count(Pairs::Real, &both) <= 1.5 * pairs {
                true => (all[0], seen[0]) = (both.clone(), both),
                false => all.push(bounds),
            }
        }
        all
    }

    /// For rows that have no partner among the `pairs` of the other peaks.
    fn is_further_peak(&self, peak: &Peak, pairs: f64) -> bool {
        peak.surplus >= FURTHER_SHARE * pairs
            && pairs + peak.surplus <= 1.1 * self.sample.counted()
            && peak.evidence_over_time(&self.sample) >= self.needed_odds()
    }

    /// The bounds around each peak, in ticks. The first is the one to join within.
    pub fn peaks(&self) -> Vec<RangeInclusive<i128>> {
        self.peaks
            .iter()
            .map(|peak| self.sample.ticks(peak))
            .collect()
    }

    /// All gaps are so many ticks apart, or a multiple of that.
    pub fn grid(&self) -> i128 {
        self.sample.step()
    }

    /// The gaps that have been searched, unless those are all.
    pub fn searched(&self) -> Option<Vec<RangeInclusive<i128>>> {
        let holds =
            |outer: &Window, inner: &Window| outer.start <= inner.start && inner.end <= outer.end;
        let is_new = |(place, range): &(usize, &Window)| {
            !self.scanned[..*place]
                .iter()
                .any(|outer| holds(outer, range))
        };
        let ranges = self
            .scanned
            .iter()
            .enumerate()
            .filter(is_new)
            .map(|(_, range)| self.sample.ticks(range));
        (!self.scanned.contains(&self.sample.extent)).then(|| ranges.collect())
    }

    /// If the pairs were too many: of how many rows they were counted at least, and of how many they could have been.
    pub fn sampled(&self) -> Option<(usize, usize)> {
        let fewest = self
            .scans
            .iter()
            .map(|scan| scan.anchors)
            .fold(self.sample.counted() as usize, usize::min);
        Some((fewest, self.sample.all_anchors)).filter(|(some, all)| some < all)
    }

    /// Gaps around zero that hold several pairs for each row, or else all there are.
    pub fn neighbourhood(&self) -> RangeInclusive<i128> {
        let extent = &self.sample.extent;
        let middle = self.sample.steps(0).clamp(extent.start, extent.end);
        let wanted =
            (8.0 * self.sample.counted()).min(0.98 * self.sample.count(Pairs::Real, extent));
        let ranges = (3..).map(|doublings| widened(&(middle..middle + 1), 1 << doublings));
        let mut ranges =
            ranges.map(|range| range.start.max(extent.start)..range.end.min(extent.end));
        let range = ranges.find(|range| self.sample.count(Pairs::Real, range) >= wanted);
        self.sample.ticks(range.as_ref().unwrap_or(extent))
    }

    /// The pairs with these gaps, and how many chance would give. A picture that is `far` wide shows no other peak.
    ///
    /// With many keys, chance is what the rows have if their keys are shuffled. Otherwise it is the mean of what they have
    /// on both sides of the picture.
    pub fn count(&self, gaps: Range<i128>, far: i128) -> (f64, f64) {
        let sample = &self.sample;
        let count = |pairs, shift| {
            let window = sample.steps(gaps.start + shift)..sample.steps(gaps.end + shift);
            sample.count(pairs, &window) * sample.all_anchors as f64 / sample.counted()
        };
        let chance = match sample.has_many_keys {
            true => count(Pairs::Shuffled, 0),
            false => {
                [-2, -1, 1, 2]
                    .map(|pictures| count(Pairs::Real, pictures * far))
                    .iter()
                    .sum::<f64>()
                    / 4.0
            }
        };
        (count(Pairs::Real, 0), chance)
    }
}
