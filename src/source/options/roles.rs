//! What a table is told about the joins that will read it.

use crate::definition::{HIDDEN, is_hidden};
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
    /// Those of `valid_to`.
    pub ends: Vec<String>,
    pub arrivals: Vec<String>,
    pub dates_and_times: Vec<DateAndTime>,
}

impl Roles {
    /// Without repeats, as one table may be both sides.
    pub fn distinct_dates_and_times(&self) -> impl Iterator<Item = &DateAndTime> {
        let all = &self.dates_and_times;
        all.iter()
            .enumerate()
            .filter(|(at, one)| !all[..*at].contains(one))
            .map(|(_, one)| one)
    }

    pub fn add(&mut self, join: &JoinOptions, side: Side) {
        let named = |option| {
            join.texts_for(side, option)
                .iter()
                .filter(|name| !is_hidden(name))
                .cloned()
        };
        self.keys.extend(named("key"));
        self.times.extend(named("time"));
        self.ends.extend(named("valid_to"));
        self.arrivals.extend(named("arrival"));
    }
}
