//! Which rows a join pairs, and what follows from that for the code around it.
//!
//! A [`RuleSpec`] is the join's kind and lengths, with nothing about columns. `joiner` picks its code from it, and the
//! operator asks it about the order of the output.

use super::error::OptionError;
use super::side::{PerSide, Side};
use super::table::{JoinKind, JoinSpec};
use super::values::choices::{Direction, Policy};
use super::values::span::Amount;

/// No length in ticks is beyond this either way, so that no sum of a time and lengths overflows.
pub(crate) const LONGEST_TICKS: i128 = 1 << 90;

/// A lower bound that leaves out no earlier row.
const BEFORE_ALL: Amount = Amount {
    units: -LONGEST_TICKS,
    ..Amount::SECOND
};

/// `lower <= tB - tA <= upper`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds<Length = i128> {
    pub lower: Length,
    pub upper: Length,
}

impl Bounds {
    /// The bounds of `partner's time - own time` for a row of `side`.
    #[inline]
    pub fn seen_from(self, side: Side) -> Self {
        match side {
            Side::A => self,
            Side::B => Self {
                lower: -self.upper,
                upper: -self.lower,
            },
        }
    }

    /// The narrowest bounds that hold both.
    pub fn hull(self, other: Self) -> Self {
        Self {
            lower: self.lower.min(other.lower),
            upper: self.upper.max(other.upper),
        }
    }

    /// Those of a temporal join.
    pub fn of_versions(direction: Direction, strict: bool, tolerance: Option<i128>) -> Self {
        let (least, most) = (i128::from(strict), tolerance.unwrap_or(LONGEST_TICKS));
        let (lower, upper) = match direction {
            Direction::Backward => (-most, -least),
            Direction::Forward => (least, most),
            Direction::Nearest => (-most, most),
        };
        Self { lower, upper }
    }

    /// The greatest distance between the times of a pair.
    pub fn widest(self) -> i128 {
        self.lower.abs().max(self.upper.abs())
    }
}

/// A rule with its lengths: first as they were given, and in ticks once the columns' types are known.
#[derive(Debug, Clone, Copy)]
pub(crate) enum RuleSpec<Length = i128> {
    Window {
        bounds: Bounds<Length>,
        policy: Policy,
        /// How many partners a row may have. That is 1 on at least one side.
        capacity: PerSide<u32>,
        /// Then a pair leaves only when no further candidate can come for either row.
        counts_candidates: bool,
    },
    Interval {
        bounds: Bounds<Length>,
    },
    /// The interval join of rows that have ends.
    Overlap {
        bounds: Bounds<Length>,
    },
    Temporal {
        direction: Direction,
        strict: bool,
        tolerance: Option<Length>,
    },
    /// The temporal join where a row of A takes several versions: under `horizons`, and to `interpolate`.
    Lookups {
        /// `Nearest` for an interpolation, which looks as far.
        direction: Direction,
        strict: bool,
        tolerance: Option<Length>,
        /// The least and the most that a row is moved by.
        moves: Bounds<Length>,
    },
    Tumbling {
        size: Length,
        offset: Length,
        /// How much longer than `size` a window can be, where the clocks change.
        stretch: Length,
    },
    Aggregate {
        /// `None` for all earlier rows.
        lower: Option<Length>,
        upper: Length,
    },
    /// The aggregating join of windows that do not slide, since they differ in length.
    RangeAggregate {
        bounds: Bounds<Length>,
        /// No window ends earlier than this after its row's time.
        least_upper: Length,
    },
}

impl JoinSpec {
    /// Whether the rows of some side are ranges.
    pub fn has_ends(&self) -> bool {
        self.sides.iter().any(|side| side.end.is_some())
    }

    /// The same join for each of its `windows` alone. Without any, that is just itself.
    pub fn each_window(&self) -> Vec<Self> {
        let mut plain = self.clone();
        let windows = std::mem::take(&mut plain.windows);
        let with_bounds = |lower, upper| Self {
            lower: Some(lower),
            upper: Some(upper),
            ..plain.clone()
        };
        let lengths = windows.iter().map(|window| window.length);
        match (self.lower, self.upper.unwrap_or(Amount::ZERO)) {
            _ if windows.is_empty() => vec![plain],
            (Some(lower), _) => lengths.map(|own| with_bounds(lower, own)).collect(),
            (None, upper) => lengths
                .map(|own| with_bounds(own.negated(), upper))
                .collect(),
        }
    }

    /// The calendar lengths that are counted from the time of A.
    pub fn calendar_lengths(&self) -> impl Iterator<Item = Amount> {
        let single = [self.within, self.lower, self.upper, self.tolerance];
        let listed = (self.horizons.iter().chain(&self.windows)).map(|own| own.length);
        (single.into_iter().flatten().chain(listed)).filter(|length| length.is_calendar())
    }

    /// The bounds on `tB - tA`, if they depend on the calendar. The rule then has fixed bounds that are wide enough for
    /// any time, and the pairs that it finds are tested against these.
    pub fn calendar_bounds(&self) -> Option<Bounds<Amount>> {
        let bounds = match self.within.or(self.tolerance) {
            Some(upper) => Bounds {
                lower: upper.negated(),
                upper,
            },
            None => Bounds {
                lower: self.lower.unwrap_or(BEFORE_ALL),
                upper: self.upper?,
            },
        };
        (bounds.lower.is_calendar() || bounds.upper.is_calendar()).then_some(bounds)
    }
}

impl RuleSpec<Amount> {
    pub fn of(spec: &JoinSpec) -> Result<Self, OptionError> {
        Ok(match spec.kind {
            JoinKind::Window => Self::Window {
                bounds: bounds_of(spec)?,
                policy: spec.policy,
                // No row has more candidates than that.
                capacity: PerSide::new(spec.a_capacity, spec.b_capacity)
                    .map(|rows| rows.unwrap_or(1).try_into().unwrap_or(u32::MAX)),
                counts_candidates: spec.candidates.is_some(),
            },
            JoinKind::Interval if spec.has_ends() => Self::Overlap {
                bounds: bounds_of(spec)?,
            },
            JoinKind::Interval => Self::Interval {
                bounds: bounds_of(spec)?,
            },
            JoinKind::Temporal if !spec.horizons.is_empty() || !spec.interpolate.is_empty() => {
                Self::Lookups {
                    direction: match spec.interpolate.is_empty() {
                        true => spec.direction,
                        false => Direction::Nearest,
                    },
                    strict: spec.strict,
                    tolerance: spec.tolerance,
                    // Which horizons are the outermost is known only in ticks.
                    moves: Bounds {
                        lower: Amount::ZERO,
                        upper: Amount::ZERO,
                    },
                }
            }
            JoinKind::Temporal => Self::Temporal {
                direction: spec.direction,
                strict: spec.strict,
                tolerance: spec.tolerance,
            },
            JoinKind::Tumbling => {
                let size = spec.size.ok_or(OptionError::NoSize)?;
                if size.is_negative() || size.is_zero() {
                    return Err(OptionError::EmptySize);
                }
                if size.is_calendar()
                    && (size.units, size.steps.days, size.steps.business_days) != (0, 0, 0)
                {
                    return Err(OptionError::SizeOfOtherSteps);
                }
                let stretch = match spec.window_zone {
                    Some(_) if size.fits_local_days() => Amount::DAY,
                    Some(_) => {
                        return Err(OptionError::SizeDoesNotFitDays);
                    }
                    None => Amount::ZERO,
                };
                Self::Tumbling {
                    size,
                    stretch,
                    offset: spec.offset.unwrap_or(Amount::ZERO),
                }
            }
            JoinKind::Aggregate if spec.has_ends() || spec.calendar_bounds().is_some() => {
                let bounds = match (spec.within, spec.lower, spec.calendar_bounds()) {
                    (None, None, Some(all_earlier)) => all_earlier,
                    _ => bounds_of(spec)?,
                };
                Self::RangeAggregate {
                    bounds,
                    least_upper: bounds.upper,
                }
            }
            JoinKind::Aggregate => match (spec.within, spec.lower, spec.upper) {
                (None, None, Some(upper)) => Self::Aggregate { lower: None, upper },
                (None, _, None) => {
                    return Err(OptionError::NoUpperBound);
                }
                _ => {
                    let Bounds { lower, upper } = bounds_of(spec)?;
                    Self::Aggregate {
                        lower: Some(lower),
                        upper,
                    }
                }
            },
        })
    }

    /// `extent` gives the least and the most ticks that a length can be, which differ for a calendar length.
    pub fn in_ticks(self, extent: impl Fn(Amount) -> Bounds) -> Result<RuleSpec, OptionError> {
        let (least, ticks) = (|length| extent(length).lower, |length| extent(length).upper);
        let both = |Bounds { lower, upper }| match (least(lower), ticks(upper)) {
            (lower, upper) if lower > upper => Err(OptionError::CrossedBounds),
            (lower, upper) => Ok(Bounds { lower, upper }),
        };
        let either_way = |length: Amount| ticks(length).max(-least(length.negated()));
        Ok(match self {
            Self::Window {
                bounds,
                policy,
                capacity,
                counts_candidates,
            } => RuleSpec::Window {
                bounds: both(bounds)?,
                policy,
                capacity,
                counts_candidates,
            },
            Self::Interval { bounds } => RuleSpec::Interval {
                bounds: both(bounds)?,
            },
            Self::Overlap { bounds } => RuleSpec::Overlap {
                bounds: both(bounds)?,
            },
            Self::Temporal {
                direction,
                strict,
                tolerance,
            } => RuleSpec::Temporal {
                direction,
                strict,
                tolerance: tolerance.map(either_way),
            },
            Self::Lookups {
                direction,
                strict,
                tolerance,
                moves,
            } => RuleSpec::Lookups {
                direction,
                strict,
                tolerance: tolerance.map(either_way),
                moves: both(moves)?,
            },
            Self::Tumbling {
                size,
                offset,
                stretch,
            } => RuleSpec::Tumbling {
                stretch: ticks(stretch),
                size: ticks(size),
                offset: ticks(offset),
            },
            Self::Aggregate { lower, upper } => RuleSpec::Aggregate {
                lower: lower
                    .map(|lower| both(Bounds { lower, upper }))
                    .transpose()?
                    .map(|bounds| bounds.lower),
                upper: ticks(upper),
            },
            Self::RangeAggregate {
                bounds,
                least_upper,
            } => RuleSpec::RangeAggregate {
                bounds: both(bounds)?,
                least_upper: least(least_upper),
            },
        })
    }
}

fn bounds_of(spec: &JoinSpec) -> Result<Bounds<Amount>, OptionError> {
    match (spec.within, spec.lower, spec.upper) {
        (Some(within), None, None) => Ok(Bounds {
            lower: within.negated(),
            upper: within,
        }),
        (Some(_), ..) => Err(OptionError::TwoKindsOfBounds),
        (None, Some(lower), Some(upper)) if lower.is_longer_than(upper) => {
            Err(OptionError::CrossedBounds)
        }
        (None, Some(lower), Some(upper)) => Ok(Bounds { lower, upper }),
        _ => Err(OptionError::NoBounds(spec.kind.to_string())),
    }
}

impl RuleSpec {
    /// For an aggregating join: bounds that hold each window, and the least that its upper bound can be.
    pub fn window(self) -> Option<(Bounds, i128)> {
        match self {
            Self::Aggregate { lower, upper } => {
                let lower = lower.unwrap_or(-LONGEST_TICKS);
                Some((Bounds { lower, upper }, upper))
            }
            Self::RangeAggregate {
                bounds,
                least_upper,
            } => Some((bounds, least_upper)),
            _ => None,
        }
    }

    /// The rule of an aggregating join that has the windows of both. A row waits for the one that ends last.
    pub fn with_window_of(self, other: Self) -> Self {
        let Some((own, others)) = self.window().zip(other.window()) else {
            return self;
        };
        let bounds = own.0.hull(others.0);
        match (self, other) {
            (Self::Aggregate { .. }, Self::Aggregate { .. }) => Self::Aggregate {
                lower: Some(bounds.lower),
                upper: bounds.upper,
            },
            _ => Self::RangeAggregate {
                bounds,
                least_upper: own.1.max(others.1),
            },
        }
    }

    /// The side that goes first at equal times.
    pub fn first(self) -> Side {
        match self {
            Self::Temporal {
                direction: Direction::Backward,
                strict: false,
                ..
            }
            | Self::Temporal {
                direction: Direction::Forward,
                strict: true,
                ..
            }
            | Self::Temporal {
                direction: Direction::Nearest,
                ..
            }
            | Self::Lookups { .. }
            | Self::Aggregate { .. }
            | Self::RangeAggregate { .. } => Side::B,
            _ => Side::A,
        }
    }

    /// Whether a row of `side` can be in several pairs. Such a row may expire even if it had one. The pairs that
    /// `horizons` gives a row of A are decided together, and count as one.
    pub fn reuses(self, side: Side) -> bool {
        match self {
            Self::Window { capacity, .. } => capacity[side] > 1,
            Self::Aggregate { .. } | Self::RangeAggregate { .. } => false,
            Self::Temporal { .. } | Self::Lookups { .. } => side == Side::B,
            Self::Interval { .. } | Self::Overlap { .. } | Self::Tumbling { .. } => true,
        }
    }

    /// Whether, in time order, the pairs leave in the order of their times of `side`. They do if each
    /// is decided when its later row comes, and that is always the one of `side`.
    pub fn pairs_ascend_by(self, side: Side) -> bool {
        match self {
            Self::Window { policy, .. } if policy.looks_ahead() => false,
            Self::Window {
                counts_candidates: true,
                ..
            }
            | Self::Overlap { .. }
            | Self::RangeAggregate { .. }
            | Self::Tumbling { .. } => false,
            Self::Window { bounds, .. } | Self::Interval { bounds } => {
                bounds.seen_from(side).upper <= 0
            }
            Self::Temporal { direction, .. } | Self::Lookups { direction, .. } => {
                direction == Direction::Backward && side == Side::A
            }
            Self::Aggregate { .. } => side == Side::A,
        }
    }

    /// The most that a time of `side` can lie below an earlier one in the output, if there is a limit.
    pub fn disorder(self, side: Side) -> Option<i128> {
        match (self, side) {
            (Self::Window { policy, .. }, _) if policy.looks_ahead() => None,
            (Self::Overlap { .. } | Self::RangeAggregate { .. }, _)
            | (Self::Lookups { .. }, Side::B) => None,
            // A row that cannot match leaves at once, while the others wait for their last horizon.
            (
                Self::Lookups {
                    direction: Direction::Backward,
                    moves,
                    ..
                },
                Side::A,
            ) => Some(moves.upper.max(0)),
            (
                Self::Lookups {
                    tolerance, moves, ..
                },
                Side::A,
            ) => tolerance.map(|ticks| (moves.upper + ticks).max(0)),
            (
                Self::Window {
                    bounds,
                    counts_candidates: true,
                    ..
                },
                _,
            ) => Some(2 * bounds.widest()),
            (Self::Window { bounds, .. } | Self::Interval { bounds }, _) => Some(bounds.widest()),
            (Self::Tumbling { size, stretch, .. }, _) => Some(size + stretch),
            (Self::Aggregate { .. }, _) => Some(0),
            (
                Self::Temporal {
                    direction: Direction::Backward,
                    ..
                },
                Side::A,
            ) => Some(0),
            (
                Self::Temporal {
                    direction: Direction::Backward,
                    tolerance,
                    ..
                },
                Side::B,
            )
            | (Self::Temporal { tolerance, .. }, Side::A) => tolerance,
            // A version is kept for two tolerances and a tick.
            (Self::Temporal { tolerance, .. }, Side::B) => {
                tolerance.map(|ticks| (3 * ticks).max(1))
            }
        }
    }
}
