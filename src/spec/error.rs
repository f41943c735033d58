//! Every way in which the options of a join can be wrong, whatever its inputs are.
//!
//! A message names options in backticks, so that each front end can spell them in its own way.

use super::values::choices::{Direction, How, Policy};
use super::values::problem::ValueProblem;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum OptionError {
    #[error("unknown option `{name}`; the {join} join takes: {known}")]
    Unknown {
        name: String,
        join: String,
        known: String,
    },
    #[error("`{name}` belongs to the {owner} join, not to the {join} join, which takes: {known}")]
    OfAnotherJoin {
        name: String,
        owner: String,
        join: String,
        known: String,
    },
    #[error("`{name}`: '{text}' {problem}")]
    BadValue {
        name: String,
        text: String,
        problem: ValueProblem,
    },
    #[error("`{0}` takes one value")]
    NotOneValue(String),
    #[error("`{0}` takes two values, one for A and one for B")]
    NotTwoValues(String),
    #[error("`{0}` takes from 1 to {1} lengths, such as 1s and 1m")]
    NoList(String, usize),

    #[error("the {0} join needs `within`, or both `lower` and `upper`")]
    NoBounds(String),
    #[error("the aggregate join needs `within`, `windows`, or `upper` with or without `lower`")]
    NoUpperBound,
    #[error("give either `within`, or `lower` and `upper`, not both")]
    TwoKindsOfBounds,
    #[error("`lower` is greater than `upper`; the bounds read lower <= tB - tA <= upper")]
    CrossedBounds,
    #[error("`{0}` is for ranges: name the column at which a row ends with `{1}`")]
    NeedsEnd(String, String),
    #[error("the tumbling join needs `size`, such as 1h")]
    NoSize,
    #[error("`size` must be greater than zero")]
    EmptySize,
    #[error(
        "with `window_zone`, `size` must be whole days or a divisor of a day, such as 7d or 15m"
    )]
    SizeDoesNotFitDays,
    #[error(
        "a calendar `size` is whole months or years alone; for local days, give one such as 1d, with `window_zone`"
    )]
    SizeOfOtherSteps,
    #[error(
        "a calendar length in `{option}` clashes with {other}: give a fixed length, such as 30d"
    )]
    CalendarClashes { option: String, other: &'static str },

    #[error("`order` and `arrival` each set the order: give one of them")]
    TwoOrders,
    #[error("`sorted` and `lateness` clash: an input is in order, or nearly so")]
    SortedAndLateness,
    #[error("`{0}` is for an input with `lateness`: give that too")]
    JumpNeedsLateness(String),
    #[error("`{option}` clashes with {order}, where the window decides what is late")]
    NeedsTimeOrder {
        option: &'static str,
        order: &'static str,
    },
    #[error("`{option}` clashes with {other}")]
    Clash {
        option: &'static str,
        other: &'static str,
    },
    #[error("`policy` {0} clashes with {1}")]
    PolicyClashes(Policy, &'static str),
    #[error("`{0}` needs `policy` closest_first or optimal, not {1}")]
    NeedsLookingAhead(&'static str, Policy),
    #[error(
        "`a_capacity` clashes with `b_capacity`: only one side can have several partners; for every pair, use the interval join"
    )]
    TwoCapacities,
    #[error("`condition` clashes with `{0}`: test that column in the condition")]
    ConditionWithEnding(&'static str),
    #[error(
        "with `condition`, the temporal join needs a `tolerance`: how far to look for a version that passes"
    )]
    ConditionNeedsTolerance,
    #[error("`{option}` needs `direction` backward, not {direction}")]
    NeedsBackward {
        option: &'static str,
        direction: Direction,
    },
    #[error("`{option}` clashes with `how` {how}, which returns no pairs")]
    NeedsPairs { option: &'static str, how: How },
    #[error("the aggregate join needs `aggregates`, such as 'count(*) AS n'")]
    NoAggregates,
    #[error(
        "the aggregate join returns each row of A at most once, so `how` is left or inner, not {0}"
    )]
    HowOfAggregate(How),
    #[error(
        "`windows` sets one bound of each window, so give at most the other: `upper` to look back, or `lower` to look ahead"
    )]
    WindowsWithBothBounds,
    #[error(
        "`windows`: '{0}' leaves no time, as it runs from minus its length to `upper`, or from `lower` to its length"
    )]
    EmptyWindow(String),
    #[error("with `horizons`, `how` is inner or left, not {0}")]
    HowOfHorizons(How),
}
