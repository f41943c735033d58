//! Picks the code for a join whose lengths are known in ticks.

use super::all_pairs::{AllPairs, Interval, Tumbling};
use super::driver::{Driver, Merging};
use super::rule::{Bounds, Rule};
use super::temporal::{Backward, Lookahead};
use super::window::{ClosestFirst, Nearest, Waiting};
use crate::spec::{Direction, Policy, Side};

/// No length is beyond [`Self::LONGEST`] either way, so that no sum of a time and lengths overflows.
#[derive(Debug, Clone, Copy)]
pub(crate) enum TickRule {
    Window { lower: i128, upper: i128, policy: Policy },
    Interval { lower: i128, upper: i128 },
    Temporal { direction: Direction, strict: bool, tolerance: Option<i128> },
    Tumbling { size: i128, offset: i128 },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub in_time_order: bool,
    pub max_buffer: Option<usize>,
    /// Only whether each row has a partner is asked, not who they all are.
    pub existence_only: bool,
}

impl TickRule {
    pub const LONGEST: i128 = 1 << 90;

    /// The side that goes first at equal times.
    pub fn first(self) -> Side {
        match self {
            Self::Temporal { direction: Direction::Backward, strict: false, .. }
            | Self::Temporal { direction: Direction::Forward, strict: true, .. }
            | Self::Temporal { direction: Direction::Nearest, .. } => Side::B,
            _ => Side::A,
        }
    }

    /// Whether a row of `side` can be in several pairs. Such a row expires even if it had one.
    pub fn reuses(self, side: Side) -> bool {
        match self {
            Self::Window { .. } => false,
            Self::Temporal { .. } => side == Side::B,
            Self::Interval { .. } | Self::Tumbling { .. } => true,
        }
    }

    pub fn driver(self, Settings { in_time_order, max_buffer, existence_only }: Settings) -> Box<dyn Driver> {
        match self {
            Self::Window { lower, upper, policy: Policy::ClosestFirst } => {
                self.merged(ClosestFirst::new(Bounds { lower, upper }))
            }
            Self::Window { lower, upper, policy: Policy::NearestWaiting }
                if lower == -upper && in_time_order && max_buffer.is_none() =>
            {
                self.merged(Nearest::new(upper.try_into().unwrap_or(u64::MAX)))
            }
            Self::Window { lower, upper, policy } => {
                self.merged(Waiting::new(Bounds { lower, upper }, policy, max_buffer, in_time_order))
            }
            Self::Interval { lower, upper } => {
                self.merged(AllPairs::new(Interval::new(Bounds { lower, upper }), max_buffer, existence_only))
            }
            Self::Tumbling { size, offset } => {
                self.merged(AllPairs::new(Tumbling::new(size, offset), max_buffer, existence_only))
            }
            Self::Temporal { direction: Direction::Backward, tolerance, .. } => {
                self.merged(Backward::new(tolerance))
            }
            Self::Temporal { direction, strict, tolerance } => {
                self.merged(Lookahead::new(direction == Direction::Nearest, strict, tolerance))
            }
        }
    }

    fn merged(self, rule: impl Rule + 'static) -> Box<dyn Driver> {
        Box::new(Merging::new(rule, self.first()))
    }
}
