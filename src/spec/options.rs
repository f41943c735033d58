//! The options of a join as the user gave them.

use std::collections::BTreeMap;
use std::fmt;

use super::choices::{Direction, How, Order, Policy, Side, TimeUnit};
use super::span::Span;

/// The options of a join. Each method is the SQL argument of the same name.
///
/// Options are checked when the join is planned. One that starts with `a_` or `b_` applies to that
/// side alone, and wins over the form for both.
///
/// ```
/// use datafusion_timejoin::{How, JoinOptions};
///
/// let options = JoinOptions::new().key("ad_id").time("t").within("5s").how(How::Left);
/// assert_eq!(options.to_string(), "how=left, key=ad_id, time=t, within=5s");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Hash)]
#[must_use]
pub struct JoinOptions {
    pub(super) values: BTreeMap<String, Vec<String>>,
}

macro_rules! setters {
    ($argument:ty, $text:expr; $($(#[$doc:meta])+ $name:ident,)+) => {$(
        $(#[$doc])+
        pub fn $name(self, value: $argument) -> Self {
            self.with(stringify!($name), vec![$text(value)])
        }
    )+};
}

fn shown(value: impl fmt::Display) -> String {
    value.to_string()
}

fn span_text(value: impl Into<Span>) -> String {
    value.into().0
}

impl JoinOptions {
    /// No options yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a key column of both sides. Call it again for a key of several columns.
    pub fn key(self, column: impl Into<String>) -> Self {
        self.appended("key", column.into())
    }

    /// Adds a key column of A.
    pub fn a_key(self, column: impl Into<String>) -> Self {
        self.appended("a_key", column.into())
    }

    /// Adds a key column of B.
    pub fn b_key(self, column: impl Into<String>) -> Self {
        self.appended("b_key", column.into())
    }

    /// The endings for column names that both sides have. The default is `A` and `B`.
    pub fn suffixes(self, a: impl Into<String>, b: impl Into<String>) -> Self {
        self.with("suffixes", vec![a.into(), b.into()])
    }

    setters! { impl Into<String>, Into::into;
        /// The time column of both sides.
        time,
        /// The time column of A.
        a_time,
        /// The time column of B.
        b_time,
        /// Window join: takes rows in the order of this column of both sides.
        arrival,
        /// Temporal join: the column of B that holds the time at which a version ends.
        valid_to,
        /// Temporal join: the column of B that is true for a version that deletes its key.
        deleted,
        /// Adds a column of this name with `tB - tA`.
        gap,
        /// Adds a column of this name with each row's [`Status`](crate::Status).
        status,
    }

    setters! { impl Into<Span>, span_text;
        /// Window and interval joins: the greatest distance between the times of a pair.
        within,
        /// Window and interval joins: the least `tB - tA`.
        lower,
        /// Window and interval joins: the greatest `tB - tA`.
        upper,
        /// Temporal join: the greatest distance between a row and its version.
        tolerance,
        /// Tumbling join: the length of a window.
        size,
        /// Tumbling join: how far the windows are shifted from the epoch.
        offset,
        /// Both inputs stream; a row more than this behind its input's greatest time is late.
        lateness,
        /// [`lateness`](Self::lateness) for A.
        a_lateness,
        /// [`lateness`](Self::lateness) for B.
        b_lateness,
        /// The wall-clock time after which a silent live input stops holding the join back.
        idle_timeout,
    }

    setters! { bool, shown;
        /// Promises that both inputs are in time order, so that they stream.
        sorted,
        /// [`sorted`](Self::sorted) for A.
        a_sorted,
        /// [`sorted`](Self::sorted) for B.
        b_sorted,
        /// A NULL key matches a NULL key, and does not make its row invalid.
        nulls_equal,
        /// Temporal join: leaves out versions at exactly the row's time.
        strict,
    }

    setters! { TimeUnit, shown;
        /// What numeric time columns count, so that durations apply to them.
        time_unit,
        /// [`time_unit`](Self::time_unit) for A.
        a_time_unit,
        /// [`time_unit`](Self::time_unit) for B.
        b_time_unit,
    }

    setters! { How, shown;
        /// Which rows are returned. The default is [`How::Inner`].
        how,
    }

    setters! { Policy, shown;
        /// Window join: how a partner is picked. The default is [`Policy::NearestWaiting`].
        policy,
    }

    setters! { Order, shown;
        /// Window join: the sequence in which rows are taken. The default is [`Order::Time`].
        order,
    }

    setters! { Direction, shown;
        /// Temporal join: where to look for a version. The default is [`Direction::Backward`].
        direction,
    }

    setters! { usize, shown;
        /// How many rows one key may keep waiting on one side. Past it, the earliest overflows.
        max_buffer_per_side,
    }

    /// Sets an option by its name in SQL, from text as the command line has it. Only `key` and
    /// `suffixes` take several values.
    pub fn set(self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(name, values.into_iter().map(Into::into).collect())
    }

    pub(crate) fn with(mut self, name: &str, values: Vec<String>) -> Self {
        self.values.insert(name.to_owned(), values);
        self
    }

    /// The other side keeps what was given for both.
    pub(crate) fn without_for(mut self, side: Side, option: &str) -> Self {
        self.values.remove(&side.option(option));
        if let Some(for_both) = self.values.remove(option) {
            self.values.entry(side.other().option(option)).or_insert(for_both);
        }
        self
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// The name under which `option` was given for `side`, if it was.
    pub(crate) fn name_for(&self, side: Side, option: &str) -> Option<String> {
        [side.option(option), option.to_owned()].into_iter().find(|name| self.has(name))
    }

    pub(crate) fn texts_for(&self, side: Side, option: &str) -> &[String] {
        self.name_for(side, option).and_then(|name| self.values.get(&name)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn text_for(&self, side: Side, option: &str) -> Option<&str> {
        self.texts_for(side, option).first().map(String::as_str)
    }

    fn appended(mut self, name: &str, value: String) -> Self {
        self.values.entry(name.to_owned()).or_default().push(value);
        self
    }
}

impl fmt::Display for JoinOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = |(name, values): (&String, &Vec<String>)| match values.as_slice() {
            [one] => format!("{name}={one}"),
            several => format!("{name}=[{}]", several.join(", ")),
        };
        f.write_str(&self.values.iter().map(entry).collect::<Vec<_>>().join(", "))
    }
}
