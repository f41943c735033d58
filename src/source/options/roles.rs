//! What a table is told about the joins that will read it.
//!
//! Text has no types of its own, so a column's reading depends on its part in a join: a time may hold `infinity`, and a
//! key must keep the spelling that it was typed in. The roles come from the joins' options and from nowhere else.

use crate::columnar::{CDC_DELETED, CDC_TIME};
use crate::definition::{HIDDEN, is_hidden};
use crate::expression::mentions_of;
use crate::spec::{JoinOptions, Side};

/// Two columns that are read as one time.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DateAndTime {
    pub date: String,
    pub time: String,
}

impl DateAndTime {
    /// How messages name it.
    pub fn name(&self) -> String {
        format!("{} + {}", self.date, self.time)
    }

    /// The column that the table gains for it, which no join shows.
    pub fn column(&self) -> String {
        format!("{HIDDEN}joined:{}", self.name())
    }
}

/// The columns that are known to have a part in some join.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Roles {
    pub keys: Vec<String>,
    pub times: Vec<String>,
    /// Those of `end` and `valid_to`.
    pub ends: Vec<String>,
    /// The ends that belong to their ranges, so that a date is more than its midnight.
    pub included_ends: Vec<String>,
    pub arrivals: Vec<String>,
    pub dates_and_times: Vec<DateAndTime>,
    /// The columns that are known to be this table's, and are compared. JSON Lines without any row gets these.
    pub compared: Vec<String>,
    /// The further names that are computed with. One without a prefix may be the other side's.
    pub mentioned: Vec<String>,
    /// It has `sorted` or `lateness`, so its files are read in the order of their first times.
    pub is_in_time_order: bool,
    /// The SQL that gives its time, if no column does.
    pub time_expression: Option<String>,
}

impl Roles {
    /// Whether a column may be a join's time, by the name that messages give it. If no time is named, any may be.
    pub fn may_be_time(&self, column: &str) -> bool {
        let joined = self.dates_and_times.iter().map(DateAndTime::name);
        let mut times = self.times.iter().cloned().chain(joined).peekable();
        times.peek().is_none() || times.any(|time| time.to_lowercase() == column.to_lowercase())
    }

    pub fn is_included_end(&self, column: &str) -> bool {
        let mut ends = self.included_ends.iter();
        ends.any(|end| end.to_lowercase() == column.to_lowercase())
    }

    /// Without repeats, as one table may be both sides.
    pub fn distinct_dates_and_times(&self) -> impl Iterator<Item = &DateAndTime> {
        let all = &self.dates_and_times;
        all.iter()
            .enumerate()
            .filter(|(at, one)| !all[..*at].contains(one))
            .map(|(_, one)| one)
    }

    /// For a join of which the table may or may not be this side. A name that it lacks does no harm.
    pub fn add(&mut self, join: &JoinOptions, side: Side) {
        let named = |option| {
            join.texts_for(side, option)
                .iter()
                .filter(|name| !is_hidden(name))
                .cloned()
        };
        self.keys.extend(named("key"));
        self.times.extend(named("time"));
        self.ends.extend(named("end").chain(named("valid_to")));
        if join.is_on_for(side, "end_inclusive") {
            self.included_ends.extend(named("end"));
        }
        self.arrivals.extend(named("arrival"));
    }

    /// For a join of which the table is this side.
    pub fn add_side(&mut self, join: &JoinOptions, side: Side) {
        self.add(join, side);
        let named = |option| join.texts_for(side, option).iter().cloned();
        let compared = ["key", "time", "end", "arrival"]
            .into_iter()
            .flat_map(named);
        self.compared
            .extend(compared.filter(|name| !is_hidden(name)));
        self.is_in_time_order |= join.says_is_in_time_order(side);
        self.mentioned.extend(
            ["valid_to", "deleted", "interpolate"]
                .into_iter()
                .flat_map(named),
        );
        // A column that is computed with is read with spare places, so one of A must not be taken for it by its name.
        for mention in mentions_of(join, side, |_| true) {
            match mention.side {
                Some(_) if !self.compared.contains(&mention.name) => {
                    self.compared.push(mention.name)
                }
                _ => self.mentioned.push(mention.name),
            }
        }
    }

    /// For a change log, whose two columns a join may use without naming them.
    pub fn add_change_log(&mut self) {
        if self.times.is_empty()
            && self.dates_and_times.is_empty()
            && self.time_expression.is_none()
        {
            self.times.push(CDC_TIME.to_owned());
        }
        self.compared
            .extend([CDC_DELETED, CDC_TIME].map(str::to_owned));
    }

    /// The columns whose own values a join computes with.
    pub fn computed_with(&self) -> impl Iterator<Item = &String> {
        self.compared.iter().chain(&self.mentioned)
    }

    /// The columns that a date and a time of day are put together from.
    pub fn parts_of_times(&self) -> impl Iterator<Item = &String> {
        self.dates_and_times
            .iter()
            .flat_map(|both| [&both.date, &both.time])
    }

    /// The roles of a table that is read once for both.
    pub fn with(&self, other: &Self) -> Self {
        let both = |list: fn(&Self) -> &[String]| [list(self), list(other)].concat();
        Self {
            keys: both(|roles| &roles.keys),
            times: both(|roles| &roles.times),
            ends: both(|roles| &roles.ends),
            included_ends: both(|roles| &roles.included_ends),
            arrivals: both(|roles| &roles.arrivals),
            compared: both(|roles| &roles.compared),
            mentioned: both(|roles| &roles.mentioned),
            is_in_time_order: self.is_in_time_order || other.is_in_time_order,
            time_expression: self
                .time_expression
                .clone()
                .or_else(|| other.time_expression.clone()),
            dates_and_times: [&self.dates_and_times[..], &other.dates_and_times].concat(),
        }
    }
}
