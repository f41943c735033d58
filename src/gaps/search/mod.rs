//! Finds where the gaps between rows of equal keys stand out from chance. It sees only keys and ticks.
//!
//! ```text
//! sample ─▶ scan ─▶ windows with more pairs than their flanks ─▶ evidence ─▶ a peak ─▶ bounds
//! ```
//!
//! Nothing is known beforehand: the peak may be a millisecond wide and an hour from zero. So `scan` tries every width in
//! every place, quickly and naively. Real data fools that, as it comes in bursts, follows the clock, and lies on a grid.
//! `evidence` therefore puts each find to tests that those do not pass. `bounds` then follows the peak's tails.

mod bounds;
mod evidence;
mod sample;
mod scan;
mod survey;
#[cfg(test)]
mod tests;

pub(super) use sample::Point;
pub(super) use survey::Survey;
