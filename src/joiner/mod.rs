//! The matching rules. They see a side, a key id, a tick and a row handle, and never a payload.
//!
//! ```text
//! columns ─ merge ─▶ events ─ rule ─▶ outcomes: pairs, and rows that leave alone
//! ```
//!
//! Each kind of join has a folder with its rules, and this file picks the quickest rule that fits the options. A rule's
//! outcomes depend only on the sequence of events. Nothing here uses Arrow.

mod aggregate;
mod all_pairs;
mod candidates;
mod driver;
mod event;
mod exact_bounds;
mod held;
mod latest;
mod merge;
mod optimal;
mod outcomes;
mod ranges;
mod ring;
mod rule;
mod slide;
mod temporal;
mod verdicts;
mod window;

use std::sync::Arc;

pub use window::{Dropped, Match, Value, WindowJoiner};
#[cfg(feature = "datafusion")]
pub(crate) use {
    aggregate::{
        Entered, Frame, FrameBounds, InBlock, Left, NO_SERIAL, RangeWindows, Reads, Rounds, Serial,
        Serials, Step, Summarized, WindowCounts, WindowRows, Windows, pieces,
    },
    driver::{LATE, NO_KEY, NO_TIME},
    event::{KeyId, OPEN_END, RowRef, saturated},
    exact_bounds::Stretch,
    held::{HeldRow, Marks},
    merge::Events,
    outcomes::{Outcome, Outcomes, Single},
    verdicts::{Score, ScoreKind, Verdicts},
};

use self::aggregate::Extent;
pub(crate) use self::aggregate::WindowSettings;
pub(crate) use self::all_pairs::Calendar;
use self::all_pairs::{AllPairs, ByCalendar, Interval, Tumbling, Wanted};
use self::candidates::{BestFirst, BestVersion, Choosing, OnArrival, Scope};
pub(crate) use self::driver::Driver;
use self::driver::Merging;
pub(crate) use self::exact_bounds::ExactBounds;
use self::optimal::{Chains, Groups};
use self::ranges::{Aggregating, Sweep};
use self::rule::Rule;
use self::slide::Slide;
pub(crate) use self::temporal::Horizons;
use self::temporal::{Backward, Cursors, Lookahead, Lookup, Lookups, MOST_CURSORS, Search};
use self::window::{Delayed, Neighbours, OneSided, Queue, Reviewed, RowOrder, Stack, Waiting};
use crate::spec::{Bounds, Direction, LONGEST_TICKS, PerSide, Policy, RuleSpec, Side};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub in_time_order: bool,
    pub max_buffer: Option<usize>,
    /// If anybody wants to know whether a window join has been hasty: the memory that it may take to find out.
    pub haste_bytes: Option<usize>,
    /// Only whether each row has a partner is asked, not who they all are.
    pub existence_only: bool,
    /// For tumbling windows that are not all of one length.
    pub calendar: Option<Arc<dyn Calendar>>,
    /// For calendar lengths.
    pub exact_bounds: Option<Arc<dyn ExactBounds>>,
    pub horizons: Option<Arc<dyn Horizons>>,
    pub interpolates: bool,
    pub has_condition: bool,
    /// Rows are reported as soon as their time is up, for their statuses.
    pub is_live: bool,
    /// For the aggregating join.
    pub windows: WindowSettings,
    /// A new rule must be able to go on from the rows that this one holds.
    pub is_resumable: bool,
}

fn driving(rule: impl Rule + 'static, spec: RuleSpec) -> Box<dyn Driver> {
    Box::new(Merging::new(rule, spec.first()))
}

/// For a window rule that needs bounds which hold zero. It gets how long the rows of each side wait.
fn around_zero<R: Rule + 'static>(
    rule: impl FnOnce(PerSide<u64>) -> R,
    bounds: Bounds,
    spec: RuleSpec,
) -> Box<dyn Driver> {
    let rule = rule(PerSide::from_fn(|side| {
        let Bounds { lower, upper } = bounds.seen_from(side);
        (upper - lower.max(0)).clamp(0, u64::MAX.into()) as u64
    }));
    match Side::BOTH
        .into_iter()
        .find(|side| bounds.seen_from(*side).lower > 0)
    {
        Some(side) => driving(Delayed::new(rule, side, bounds.seen_from(side).lower), spec),
        None => driving(rule, spec),
    }
}

/// Picks the code for a rule that chooses among candidates. `None` if it is the same as without them.
pub(crate) fn choosing_driver_for(spec: RuleSpec) -> Option<Box<dyn Driver>> {
    let scope = |bounds| Scope {
        bounds,
        first: spec.first(),
        skips_equal_times: false,
        b_outlasts_a: false,
    };
    Some(match spec {
        RuleSpec::Window {
            bounds,
            policy: Policy::ClosestFirst,
            capacity,
            ..
        } => driving(Choosing::new(scope(bounds), BestFirst::new(capacity)), spec),
        RuleSpec::Window {
            bounds,
            policy: Policy::Optimal,
            capacity,
            ..
        } => driving(Choosing::new(scope(bounds), Groups::new(capacity)), spec),
        RuleSpec::Window {
            bounds,
            policy,
            counts_candidates,
            ..
        } => driving(
            Choosing::new(scope(bounds), OnArrival::new(policy, counts_candidates)),
            spec,
        ),
        RuleSpec::Temporal {
            direction,
            strict,
            tolerance,
        } => {
            let scope = Scope {
                skips_equal_times: strict,
                b_outlasts_a: true,
                ..scope(Bounds::of_versions(direction, strict, tolerance))
            };
            driving(Choosing::new(scope, BestVersion::default()), spec)
        }
        RuleSpec::Interval { .. }
        | RuleSpec::Overlap { .. }
        | RuleSpec::Tumbling { .. }
        | RuleSpec::Lookups { .. }
        | RuleSpec::Aggregate { .. }
        | RuleSpec::RangeAggregate { .. } => {
            return None;
        }
    })
}

/// Picks the code for a rule that decides by keys and times alone.
pub(crate) fn driver_for(spec: RuleSpec, settings: Settings) -> Box<dyn Driver> {
    let Settings {
        in_time_order,
        max_buffer,
        haste_bytes,
        existence_only,
        calendar,
        exact_bounds,
        horizons,
        interpolates,
        has_condition,
        is_live,
        windows,
        is_resumable,
    } = settings;
    let order = if in_time_order {
        RowOrder::ByTime
    } else {
        RowOrder::Any
    };
    let wanted = if existence_only {
        Wanted::AnyPartner
    } else {
        Wanted::EveryPair
    };
    match spec {
        RuleSpec::Window {
            bounds,
            policy: Policy::ClosestFirst,
            ..
        } => around_zero(Reviewed::<Neighbours>::new, bounds, spec),
        RuleSpec::Window {
            bounds,
            policy: Policy::Optimal,
            ..
        } => around_zero(Reviewed::<Chains>::new, bounds, spec),
        RuleSpec::Window {
            bounds,
            policy: Policy::NearestWaiting,
            ..
        } if in_time_order && max_buffer.is_none() => around_zero(
            |widths| OneSided::<Stack>::watching(widths, haste_bytes),
            bounds,
            spec,
        ),
        RuleSpec::Window { bounds, .. } if in_time_order && max_buffer.is_none() => {
            around_zero(OneSided::<Queue>::new, bounds, spec)
        }
        RuleSpec::Window { bounds, policy, .. } => {
            driving(Waiting::new(bounds, policy, max_buffer, order), spec)
        }
        RuleSpec::Interval { bounds } => driving(
            AllPairs::new(Interval::new(bounds), max_buffer, wanted),
            spec,
        ),
        RuleSpec::Overlap { bounds } => driving(Sweep::new(bounds, max_buffer, wanted), spec),
        RuleSpec::Tumbling { .. } if let Some(calendar) = calendar => driving(
            AllPairs::new(ByCalendar::new(calendar), max_buffer, wanted),
            spec,
        ),
        RuleSpec::Tumbling { size, offset, .. } => driving(
            AllPairs::new(Tumbling::new(size, offset), max_buffer, wanted),
            spec,
        ),
        RuleSpec::Temporal {
            direction: Direction::Backward,
            tolerance,
            ..
        } => driving(Backward::new(tolerance), spec),
        RuleSpec::Temporal {
            direction,
            strict,
            tolerance,
        } => {
            let looks_back = direction == Direction::Nearest;
            driving(
                Lookahead::new(Search {
                    looks_back,
                    strict,
                    tolerance,
                    exact_bounds,
                }),
                spec,
            )
        }
        RuleSpec::Lookups {
            direction,
            strict,
            tolerance,
            moves,
        } => {
            let is_plain = exact_bounds.is_none() && !has_condition && !is_live && !is_resumable;
            if let Some(fixed) = horizons.as_ref().and_then(|own| own.fixed())
                && is_plain
                && direction == Direction::Backward
                && fixed.len() <= MOST_CURSORS
            {
                return driving(Cursors::new(&fixed, strict, tolerance), spec);
            }
            let lookup = Lookup {
                direction,
                interpolates,
                strict,
                // No horizon is longer, so this reaches any version from any moved time.
                tolerance: tolerance.unwrap_or(2 * LONGEST_TICKS),
                exact_bounds,
            };
            driving(
                Lookups::new(lookup, horizons, moves.lower, has_condition),
                spec,
            )
        }
        RuleSpec::RangeAggregate {
            bounds,
            least_upper,
        } => driving(Aggregating::new(bounds, least_upper, windows), spec),
        RuleSpec::Aggregate { lower, upper } => {
            let extent = match lower {
                Some(_) => Extent::Lower,
                None if windows.reads.rows => Extent::AllKept,
                None if is_resumable => Extent::StandIns,
                None => Extent::AllSummarized,
            };
            // A checkpoint has no place for a row that waits in the rule and cannot match.
            let keeps_places = !is_resumable;
            driving(Slide::new(extent, upper, &windows, keeps_places), spec)
        }
    }
}
