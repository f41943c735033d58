//! The options of a join as the user gave them.
//!
//! Every value is kept as text under the option's name, and nothing is checked yet. That one form serves the builder,
//! SQL, the command, Python and a cluster's plans.

use std::collections::BTreeMap;
use std::fmt;

use super::option_types::Given;
use super::side::Side;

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

impl JoinOptions {
    /// No options yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option by its name in SQL, from text as the command line has it. Only an option
    /// that is a list, such as `key` or `horizons`, takes several values.
    pub fn set(self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(name, values.into_iter().map(Into::into).collect())
    }

    pub(crate) fn with(mut self, name: &str, values: Vec<String>) -> Self {
        self.values.insert(name.to_owned(), values);
        self
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.values.remove(name);
        self
    }

    /// The other side keeps what was given for both.
    pub(crate) fn without_for(mut self, side: Side, option: &str) -> Self {
        self.values.remove(&side.option(option));
        if let Some(for_both) = self.values.remove(option) {
            self.values
                .entry(side.other().option(option))
                .or_insert(for_both);
        }
        self
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Vec<String>)> {
        self.values.iter()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// The name under which `option` was given for `side`, if it was.
    pub(crate) fn name_for(&self, side: Side, option: &str) -> Option<String> {
        [side.option(option), option.to_owned()]
            .into_iter()
            .find(|name| self.has(name))
    }

    pub(crate) fn texts_for(&self, side: Side, option: &str) -> &[String] {
        self.name_for(side, option)
            .and_then(|name| self.values.get(&name))
            .map_or(&[], Vec::as_slice)
    }

    pub(crate) fn text_for(&self, side: Side, option: &str) -> Option<&str> {
        self.texts_for(side, option).first().map(String::as_str)
    }

    /// Whether they give the side `sorted` or `lateness`.
    pub(crate) fn says_is_in_time_order(&self, side: Side) -> bool {
        self.is_on_for(side, "sorted") || self.name_for(side, "lateness").is_some()
    }

    /// For an option that is on or off.
    pub(crate) fn is_on_for(&self, side: Side, option: &str) -> bool {
        self.text_for(side, option)
            .is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    pub(super) fn given<'a>(&'a self, name: &'a str) -> Given<'a> {
        Given {
            name,
            texts: self.values.get(name).map(Vec::as_slice),
        }
    }

    pub(super) fn given_for<'a>(&'a self, side: Side, option: &'a str) -> Given<'a> {
        let for_side = self.values.get_key_value(&side.option(option));
        self.given(for_side.map_or(option, |(name, _)| name))
    }

    pub(super) fn appended(mut self, name: &str, value: String) -> Self {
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
