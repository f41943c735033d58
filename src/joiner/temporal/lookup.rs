//! Finds the version for a time among one key's versions.
//!
//! The versions stand in time order, so each direction is a binary search and a test of the tolerance. Nothing is kept
//! here: `history` has the versions, and decides when a row of A may ask.

use std::ops::Range;
use std::sync::Arc;

use crate::joiner::event::{RowRef, saturated};
use crate::joiner::exact_bounds::{ExactBounds, Stretch};
use crate::spec::Direction;

#[derive(Debug, Clone, Copy)]
pub(super) struct Version {
    pub tick: i64,
    pub row: RowRef,
}

/// A row's partner, and for an interpolation the version at the other end of the line.
#[derive(Debug, Clone, Copy)]
pub(super) struct Found {
    pub version: RowRef,
    pub next: RowRef,
}

/// Which version a time takes.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub direction: Direction,
    /// It needs a version on both sides, unless one is at its very time.
    pub interpolates: bool,
    pub strict: bool,
    /// For a calendar tolerance, the longest that it can be.
    pub tolerance: i128,
    pub exact_bounds: Option<Arc<dyn ExactBounds>>,
}

/// How many of the versions are at `time` or before it.
#[inline]
pub(super) fn count_until(versions: &[Version], time: i128) -> usize {
    let tick = saturated(time);
    match time < tick.into() {
        true => 0,
        false => versions.partition_point(|version| version.tick <= tick),
    }
}

impl Lookup {
    pub(super) fn looks_ahead(&self) -> bool {
        self.direction != Direction::Backward
    }

    #[inline]
    pub(super) fn find(&self, versions: &[Version], time: i128) -> Option<Found> {
        let behind = || self.behind(versions, time);
        let ahead = || self.ahead(versions, time);
        let version = match self.direction {
            Direction::Backward => behind()?,
            Direction::Forward => ahead()?,
            Direction::Nearest if self.interpolates => {
                let version = behind()?;
                let next = match time == version.tick.into() {
                    true => version,
                    false => ahead()?,
                };
                return Some(Found {
                    version: version.row,
                    next: next.row,
                });
            }
            // The first of equals wins, which is the one behind.
            Direction::Nearest => [behind(), ahead()]
                .into_iter()
                .flatten()
                .min_by_key(|own| time.abs_diff(own.tick.into()))?,
        };
        Some(Found {
            version: version.row,
            next: version.row,
        })
    }

    /// Once every version up to `time` has come: the time from which a further one can no longer change what is
    /// found. `None` if none can.
    pub(super) fn deadline(&self, versions: &[Version], time: i128) -> Option<i128> {
        let first_ahead = time + i128::from(self.strict);
        if (versions.last()).is_some_and(|last| i128::from(last.tick) >= first_ahead) {
            return None;
        }
        let too_far = self.within_tolerance(time).last + 1;
        match self.direction {
            Direction::Backward => None,
            Direction::Forward => Some(too_far),
            Direction::Nearest => match self.behind(versions, time) {
                behind if self.interpolates => behind.map(|_| too_far),
                Some(behind) => Some(too_far.min(2 * time - i128::from(behind.tick))),
                None => Some(too_far),
            },
        }
    }

    /// The places of all versions that `time` could take, if a condition refused the closer ones.
    pub(super) fn in_reach(&self, versions: &[Version], time: i128) -> Range<usize> {
        let (Stretch { first, last }, gap) = (self.within_tolerance(time), i128::from(self.strict));
        let (first, last) = match self.direction {
            Direction::Backward => (first, time - gap),
            Direction::Forward => (time + gap, last),
            Direction::Nearest => (first, last),
        };
        count_until(versions, first - 1)..count_until(versions, last)
    }

    #[inline]
    fn behind(&self, versions: &[Version], time: i128) -> Option<Version> {
        let earlier = &versions[..count_until(versions, time - i128::from(self.strict))];
        let latest = earlier.last().copied();
        latest.filter(|own| i128::from(own.tick) >= self.within_tolerance(time).first)
    }

    #[inline]
    fn ahead(&self, versions: &[Version], time: i128) -> Option<Version> {
        let earliest = versions.get(count_until(versions, time - i128::from(!self.strict)));
        (earliest.copied()).filter(|own| i128::from(own.tick) <= self.within_tolerance(time).last)
    }

    #[inline]
    fn within_tolerance(&self, time: i128) -> Stretch {
        match &self.exact_bounds {
            Some(bounds) => bounds.around(Stretch {
                first: time,
                last: time,
            }),
            None => Stretch {
                first: time - self.tolerance,
                last: time + self.tolerance,
            },
        }
    }
}
