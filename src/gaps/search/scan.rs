//! Lists the windows of any width that hold more pairs than the stretches beside them.
//!
//! A scan counts the gaps of a range into fine bins, and then merges neighbouring bins again and again. It lists a fixed
//! number of pairs at most, so the wider its range is, the fewer anchors it has.

use super::sample::{Pairs, Sample, Window, width};

const MOST_PAIRS: usize = 1 << 23;
const BINS: std::ops::RangeInclusive<usize> = 1 << 10..=1 << 17;
/// About how many windows of all widths the most bins give.
pub(super) const MOST_WINDOWS: usize = 2 * *BINS.end();
/// With fewer anchors, a scan would find nothing but noise.
const FEWEST_ANCHORS: usize = 64;
/// So many windows of each width are kept.
const KEPT: usize = 4;
const STRONG: f64 = 4.5;

/// A window that may be a peak.
#[derive(Clone)]
pub(super) struct Find {
    pub window: Window,
    pub strength: f64,
}

/// How far a window stands above flanks that together are as wide, in standard errors. An anchor has one true partner at
/// most, so a larger surplus counts for no more. That keeps a wide hump of rows that are merely busy together from
/// outweighing a narrow peak.
pub(super) fn strength(inside: f64, flanks: f64, anchors: f64) -> f64 {
    (inside - flanks).min(anchors) / (inside + flanks).max(1.0).sqrt()
}

pub(super) struct Scan {
    pub anchors: usize,
    pub pairs: usize,
    /// Whether a scan of a part of its range could show more.
    pub is_coarse: bool,
    /// For each width, the strongest windows that lie apart, the strongest first.
    finds: Vec<Vec<Find>>,
}

impl Scan {
    /// `None` if the range has too many pairs.
    pub fn of(sample: &Sample, range: &Window) -> Option<Self> {
        let (mut partners, mut pairs) = (Vec::new(), 0);
        for anchor in &sample.scanned {
            let times = sample.partners(anchor, Pairs::Real, range);
            if pairs + times.len() > MOST_PAIRS {
                break;
            }
            pairs += times.len();
            partners.push((anchor.time + range.start, times));
        }
        let anchors = partners.len();
        if anchors < FEWEST_ANCHORS.min(sample.scanned.len()) {
            return None;
        }

        let most_bins = pairs.clamp(*BINS.start(), *BINS.end()) as u64;
        let shift = (width(range) as u64)
            .div_ceil(most_bins)
            .next_power_of_two()
            .ilog2();
        let mut bins = vec![0; (width(range) >> shift) as usize + 1];
        for (start, times) in partners {
            for time in times {
                bins[((time - start) >> shift) as usize] += 1;
            }
        }
        let is_crowded = bins.iter().any(|pairs| *pairs as usize > 1 + anchors / 32);

        // Beyond the sample's extent there are no gaps, but beyond any other end of the range they are not counted.
        let is_whole = [
            range.start <= sample.extent.start,
            range.end >= sample.extent.end,
        ];
        let mut finds = Vec::new();
        for shift in shift..=width(range).ilog2() {
            let padded = [
                &[0; 2][..2 * usize::from(is_whole[0])],
                &bins,
                &[0; 2][..2 * usize::from(is_whole[1])],
            ]
            .concat();
            let start = range.start - ((2 * i64::from(is_whole[0])) << shift);
            finds.push(strongest(&padded, anchors, |bin| {
                start + ((bin as i64) << shift)
            }));
            bins = bins.chunks(2).map(|both| both.iter().sum()).collect();
        }
        let is_coarse = anchors < sample.scanned.len() || (shift > 0 && is_crowded);
        Some(Self {
            anchors,
            pairs,
            is_coarse,
            finds,
        })
    }

    /// The narrowest first.
    pub fn promising(&self) -> impl Iterator<Item = &Find> {
        // Noise is mostly weaker, unless the anchors are so few that no peak can be as strong.
        let least = STRONG.min(0.6 * (self.anchors as f64).sqrt());
        self.finds
            .iter()
            .flatten()
            .filter(move |find| find.strength >= least)
    }

    /// Its strongest windows of that width, or of the nearest above it.
    pub fn rivals_of(&self, window: &Window) -> impl Iterator<Item = Window> {
        let is_as_wide = |finds: &&Vec<Find>| {
            finds
                .iter()
                .any(|find| width(&find.window) >= width(window))
        };
        self.finds
            .iter()
            .find(is_as_wide)
            .into_iter()
            .flatten()
            .map(|find| find.window.clone())
    }
}

/// A window is two bins, and each flank one.
fn strongest(bins: &[u32], anchors: usize, start_of: impl Fn(usize) -> i64) -> Vec<Find> {
    let mut kept: Vec<(f64, usize)> = Vec::new();
    for (bin, four) in bins.windows(4).enumerate() {
        let (inside, flanks) = (four[1] + four[2], four[0] + four[3]);
        if inside <= flanks + 1 {
            continue;
        }
        let own = strength(inside.into(), flanks.into(), anchors as f64);
        let is_near = |other: usize| bin - other < 4;
        let is_beaten = |(other, at): &(f64, usize)| *other >= own && is_near(*at);
        if kept.get(KEPT - 1).is_some_and(|(last, _)| *last >= own) || kept.iter().any(is_beaten) {
            continue;
        }
        kept.retain(|(_, at)| !is_near(*at));
        kept.insert(kept.partition_point(|(other, _)| *other >= own), (own, bin));
        kept.truncate(KEPT);
    }
    let find = |(strength, bin)| Find {
        window: start_of(bin + 1)..start_of(bin + 3),
        strength,
    };
    kept.into_iter().map(find).collect()
}
