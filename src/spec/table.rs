//! The joins and their options, each listed once.
//!
//! From here come the builder methods, the SQL functions and their arguments, the commands and
//! their flags, Python's help, and the checks of a plan that a cluster receives.

use std::fmt;

use super::error::OptionError;
use super::option_types::*;
use super::options::JoinOptions;
use super::side::PerSide;
use super::side::Side;
use super::table_macros::{join_kinds, option_table, setter};
use super::values::choices::{Choice, Direction, How, Order, Policy, TimeUnit, choice};
use super::values::span::Span;

/// Calls a macro with every join: its name, its DataFrame method, and an example for its command.
macro_rules! with_joins {
    ($then:ident) => {
        $then! {
            /// Pair each row with at most one partner within a time window.
            Window = "window", window_join,
            "data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled --within 15m";
            /// Find every pair within the bounds, or all ranges that overlap.
            Interval = "interval", interval_join,
            "data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled --lower -10m --upper 30m";
            /// Give each row of A the version of B at its time (as-of join).
            Temporal = "temporal", temporal_join,
            "data/flights/jfk.csv data/flights/weather.csv --key origin --a-time scheduled --b-time observed --tolerance 1h";
            /// Find every pair in the same fixed window.
            Tumbling = "tumbling", tumbling_join,
            "data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled --size 1h";
            /// Give each row of A aggregates of the rows of B around it.
            Aggregate = "aggregate", aggregate_join,
            "data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled --within 1h --aggregates 'count(*) AS rivals'";
        }
    };
}

pub(crate) use with_joins;

with_joins!(join_kinds);

option_table! {
    for_each_side {
        /// The column or columns that must be equal. Without a key, any row can pair with any.
        key, a_key, b_key: Columns;
        /// The time column.
        time, a_time, b_time: Column;
        /// The column at which a row ends, which makes it a range that starts at its time. Two rows pair if
        /// some instant of each is within the bounds. Those then default to 0, so that pairs are rows that
        /// overlap. A missing end is open, and an end before the start makes the row invalid.
        end, a_end, b_end: Column, for Interval | Aggregate;
        /// The end belongs to the range, and an end that is a date is that whole day. Without it,
        /// back-to-back ranges do not overlap.
        end_inclusive, a_end_inclusive, b_end_inclusive: Switch, for Interval | Aggregate;
        /// What a numeric time counts: "s", "ms", "us" or "ns". Durations then apply to it.
        time_unit, a_time_unit, b_time_unit: Unit;
        /// A promise that the input is in time order, so that it streams. A row that is out of
        /// order is an error.
        sorted, a_sorted, b_sorted: Switch;
        /// How far out of time order the input may be, so that it streams. A row is late, and
        /// matches nothing, if its time is more than this below that of an earlier row of its input.
        lateness, a_lateness, b_lateness: Distance;
        /// With `lateness`, how far a row may be ahead of both the earlier rows and the next one. One that is
        /// further is a stray, as from a wrong clock: it joins at its time, but makes no other row late. The
        /// default is `lateness` plus a day, and no limit for numbers without a `time_unit`.
        max_jump, a_max_jump, b_max_jump: Distance;
    }

    /// The greatest distance between the times of a pair, such as "20ms" or "1h30m". Give this, or
    /// `lower` and `upper`. They can also count months (mo), years (y), calendar days (cd) or business
    /// days (bd) from the time of A.
    within: CalendarDistance, for Window | Interval | Aggregate;
    /// The least tB - tA, which may be negative. The aggregate join can do without, and then takes
    /// all earlier rows.
    lower: CalendarLength, for Window | Interval | Aggregate;
    /// The greatest tB - tA.
    upper: CalendarLength, for Window | Interval | Aggregate;
    /// How a partner is picked: "nearest_waiting" (the default), "oldest_waiting", "closest_first" or "optimal".
    /// "nearest_waiting" goes through the rows in time order, and gives each the nearest row that is
    /// already waiting. It never looks ahead, so a closer partner that comes later is missed, and
    /// the gaps are biased. "oldest_waiting" serves a queue. It makes as many pairs as any policy, but only
    /// without a `condition`. "closest_first" takes the closest of all possible pairs first: choose it
    /// when the data is all there and the distance matters, as for pairing sensors. "optimal" always makes
    /// the most pairs, and among those has the least total `rank`, and then distance: choose it when no row
    /// should be left over needlessly, as in reconciliation or case-control matching.
    policy: OneOf<Policy>, for Window;
    /// The sequence in which rows are taken: "time" (the default), or "stream" for each side in its
    /// row order.
    order: OneOf<Order>, for Window;
    /// A column of both sides by which rows are taken, to replay a recorded log.
    arrival: Column, for Window;
    /// A SQL expression over both rows, by which pairs are taken: the lowest first, and the closest
    /// among equals. A missing rank comes last. It makes "closest_first" the default policy.
    /// For "optimal" it must be a number, and its total is made least.
    rank: Sql, for Window;
    /// How many partners a row of A may have, such as 4 controls for each case. It makes "closest_first"
    /// the default policy, which then runs in rounds: in each, such a row takes one more partner at most.
    /// "optimal" makes the most pairs, and then spreads them most evenly.
    a_capacity: Rows, for Window;
    /// How many partners a row of B may have. Only one side can have more than one.
    b_capacity: Rows, for Window;
    /// Adds two columns, of this name with the suffixes: how many candidates each row had. A pair
    /// with 1 and 1 is beyond doubt.
    candidates: NewColumn, for Window;

    /// Where to look for a version: "backward" (the default), "forward" or "nearest". "backward"
    /// takes the latest at or before the row's time, and "forward" the earliest at or after it.
    direction: OneOf<Direction>, for Temporal;
    /// Leaves out the versions at exactly the row's time.
    strict: Switch, for Temporal;
    /// The greatest distance between a row and its version. Without it there is no limit.
    tolerance: CalendarDistance, for Temporal;
    /// The column of B with the time at which a version ends. A missing value is open-ended.
    valid_to: Column, for Temporal;
    /// The column of B that is true for a version that deletes its key.
    deleted: Column, for Temporal;
    /// Lengths by which each row of A is moved, such as -1s,0s,5s, as for markouts. The row is joined once for
    /// each, and a column `horizon` says which. It keeps its own time, and is matched if any horizon is.
    horizons: ListOf<CalendarLength>, for Temporal;
    /// Numeric columns of B, which are read off the straight line between the versions before and after the row.
    /// They come out as floats. A row pairs only if it lies on a version or between two, each within `tolerance`.
    /// On the command line, several are written with commas.
    interpolate: Columns, for Temporal;

    /// The length of a window, which can be months or years, as in "3mo". It is required.
    size: CalendarLength, for Tumbling;
    /// How far the windows are shifted from the epoch.
    offset: Length, for Tumbling;

    /// The zone whose calendar is followed by calendar lengths and tumbling windows, such as
    /// "Europe/Berlin". A day may then last 23 or 25 hours. The times must have a zone, and a `size` must
    /// be months, whole days or a divisor of a day. The default is the run's `timezone` where that holds,
    /// and otherwise UTC.
    window_zone: Zone;
    /// The dates that are no business days, written as 2026-12-25. Lengths in bd skip them, as they do
    /// Saturdays and Sundays.
    holidays: Dates, for Window | Interval | Temporal | Aggregate;

    /// The columns to add, in SQL over B's columns, such as count(*) AS n, avg(price) AS mean.
    /// It is required. The functions see the rows by time, and then in row order. A column of A is written
    /// as a.price. Beside DataFusion's functions there are max_by, min_by, last_n and time_weighted_avg.
    aggregates: SqlItems, for Aggregate;
    /// The lengths of several windows, such as 1h,7d, which one pass computes. Each runs back that far from the
    /// row, and on to `upper`, which defaults to 0. With `lower` they look ahead, from there to their length.
    /// Each item gives a column for each window, such as n_1h and n_7d.
    windows: ListOf<CalendarDistance>, for Aggregate;
    /// Each window also holds the row of B that was in force at its start, as a backward temporal join finds it.
    prevailing: Switch, for Aggregate;

    /// A SQL expression that two rows must meet to pair, such as abs(a.amount - b.amount) < 1.
    /// A row that fails with one partner stays free for another. A name that only one side has needs
    /// no prefix. The aggregate join aggregates only the rows that meet it.
    condition: Sql;
    /// How many rows one key may keep waiting on one side. Past that, the earliest overflows.
    /// Without it there is no limit.
    max_buffer_per_side: Rows, for Window | Interval | Tumbling;
    /// Lets a missing key match a missing key. Otherwise its row is invalid.
    nulls_equal: Switch;
    /// Which rows are returned: "inner" (the default), "left", "right", "full", "semi" or "anti".
    /// "inner" gives the pairs alone, and the next three add rows without a partner. "semi" gives
    /// the rows of A that have a partner, and "anti" those that have none. The aggregate join takes
    /// only "left", which is its default, and "inner".
    how: OneOf<How>;
    /// How long a silent live input may hold the join back. Without it there is no limit.
    idle_timeout: Timeout;
    /// The endings for column names that both sides have. The default is A and B.
    suffixes: Suffixes;
    /// Adds a column of this name with tB - tA.
    gap: NewColumn, for Window | Interval | Temporal | Tumbling;
    /// Adds a column of this name with the length that two ranges share. In the aggregate join it adds no
    /// column, and `aggregates` can use the name, as in sum(shared).
    overlap: NewColumn, for Interval | Aggregate;
    /// Adds a column of this name with each row's status. That is "matched", "unmatched", "invalid",
    /// "late" or "overflow".
    status: NewColumn;
}

/// An entry in the table of options.
#[derive(Debug, Clone, Copy)]
pub struct JoinOption {
    /// Its name, type and help.
    pub info: OptionInfo,
    /// It can also be given for one side, with `a_` or `b_` before its name.
    pub is_sided: bool,
    pub(super) is_on_time_axis: bool,
    /// Empty if every join takes it.
    pub(super) joins: &'static [JoinKind],
}

impl JoinOption {
    const fn of<T: OptionType>(
        name: &'static str,
        help: &'static str,
        joins: &'static [JoinKind],
    ) -> Self {
        let info = OptionInfo {
            name,
            takes: T::TAKES,
            help,
        };
        Self {
            info,
            is_sided: false,
            is_on_time_axis: T::IS_ON_TIME_AXIS,
            joins,
        }
    }

    /// The entry for a name, which may be the form for one side.
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        let unsided = name.strip_prefix("a_").or(name.strip_prefix("b_"));
        JOIN_OPTIONS.iter().find(|option| {
            option.info.name == name || (option.is_sided && Some(option.info.name) == unsided)
        })
    }

    /// Whether this join takes it.
    pub fn is_for(&self, kind: JoinKind) -> bool {
        self.joins.is_empty() || self.joins.contains(&kind)
    }
}

/// Every join.
pub const JOIN_KINDS: &[JoinKind] = JoinKind::ALL;
