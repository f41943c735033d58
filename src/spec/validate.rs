//! Checks that options make a join, or says which of them is wrong.
//!
//! This is the only way to get a `JoinSpec`, so later code can rely on it: required options are there, and none clash.
//! What depends on the inputs' columns is checked in `definition`.

use super::error::OptionError;
use super::option_types::items_in;
use super::options::JoinOptions;
use super::rule::RuleSpec;
use super::side::Side;
use super::table::{JOIN_OPTIONS, JoinKind, JoinOption, JoinSpec};
use super::values::choices::{Direction, How, Order, Policy};
use super::values::span::Amount;

/// The options that a policy can obey only if it looks ahead.
const LOOKING_AHEAD: [&str; 3] = ["rank", "a_capacity", "b_capacity"];

impl JoinOptions {
    pub(crate) fn validate(&self, kind: JoinKind) -> Result<JoinSpec, OptionError> {
        self.values
            .keys()
            .try_for_each(|name| check_name(name, kind))?;
        let mut spec = JoinSpec::parse(kind, self)?;
        if self.first_given(&LOOKING_AHEAD).is_some() && !self.has("policy") {
            spec.policy = Policy::ClosestFirst;
        }
        for capacity in [&mut spec.a_capacity, &mut spec.b_capacity] {
            capacity.take_if(|partners| *partners == 1);
        }
        if kind == JoinKind::Aggregate && !self.has("how") {
            spec.how = How::Left;
        }
        if spec.has_ends() && spec.within.is_none() && spec.windows.is_empty() {
            spec.lower.get_or_insert(Amount::ZERO);
            spec.upper.get_or_insert(Amount::ZERO);
        }
        self.check_ends(&spec)?;
        check_windows(&spec)?;
        RuleSpec::of(&spec.each_window()[0])?;
        check_aggregates(&spec)?;
        self.check_lookups(&spec)?;
        self.check_order(&spec)?;
        self.check_candidates(&spec)?;
        self.check_clashes(&spec)?;
        Ok(spec)
    }

    /// It is no part of [`validate`](Self::validate), since a lateness may be declared on a table, and may be dropped
    /// for an input that turns out to be sorted.
    pub(crate) fn check_max_jump(&self) -> Result<(), OptionError> {
        let has_lateness = |side: Side| self.name_for(side, "lateness").is_some();
        let [a, b] = Side::BOTH.map(|side| (side.option("max_jump"), has_lateness(side)));
        let both = ("max_jump".to_owned(), a.1 || b.1);
        match [a, b, both]
            .into_iter()
            .find(|(name, applies)| self.has(name) && !applies)
        {
            Some((name, _)) => Err(OptionError::JumpNeedsLateness(name)),
            None => Ok(()),
        }
    }

    /// Every length that is measured against the time columns, with the name it was given under.
    pub(crate) fn lengths(&self) -> impl Iterator<Item = (&str, Amount)> {
        let is_length =
            |name: &&String| JoinOption::named(name).is_some_and(|option| option.is_on_time_axis);
        let names = self.values.keys().filter(is_length);
        names.flat_map(|name| {
            let lengths = items_in(&self.values[name]).flat_map(Amount::parse_with_calendar);
            lengths.map(|length| (name.as_str(), length))
        })
    }

    fn first_given<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.has(name))
    }

    /// The form for both sides is content with an end on one.
    fn check_ends(&self, spec: &JoinSpec) -> Result<(), OptionError> {
        for side in Side::BOTH {
            let (own, option) = (&spec.sides[side], side.option("end_inclusive"));
            if own.end_inclusive && own.end.is_none() && self.has(&option) {
                return Err(OptionError::NeedsEnd(option, side.option("end")));
            }
        }
        let option = match () {
            _ if spec.has_ends() => return Ok(()),
            _ if spec.sides.iter().any(|side| side.end_inclusive) => "end_inclusive",
            _ if spec.overlap.is_some() => "overlap",
            _ => return Ok(()),
        };
        Err(OptionError::NeedsEnd(option.to_owned(), "end".to_owned()))
    }

    /// An option that is given its default is no clash, since Python always passes those.
    fn check_lookups(&self, spec: &JoinSpec) -> Result<(), OptionError> {
        if !spec.horizons.is_empty() && !matches!(spec.how, How::Inner | How::Left) {
            return Err(OptionError::HowOfHorizons(spec.how));
        }
        let other = match () {
            _ if spec.interpolate.is_empty() => return Ok(()),
            _ if spec.direction != Direction::Backward => "`direction`, as it looks both ways",
            _ if spec.strict => "`strict`",
            _ if spec.condition.is_some() => "`condition`",
            _ if spec.valid_to.is_some() => "`valid_to`",
            _ if spec.deleted.is_some() => "`deleted`",
            _ => return Ok(()),
        };
        let option = "interpolate";
        Err(OptionError::Clash { option, other })
    }

    fn check_order(&self, spec: &JoinSpec) -> Result<(), OptionError> {
        if self.has("order") && self.has("arrival") {
            return Err(OptionError::TwoOrders);
        }
        for side in spec.sides.iter() {
            let option = match (side.sorted, side.lateness) {
                (true, Some(_)) => {
                    return Err(OptionError::SortedAndLateness);
                }
                (true, None) => "sorted",
                (false, Some(_)) => "lateness",
                (false, None) => continue,
            };
            if let Some(order) = spec.other_order() {
                return Err(OptionError::NeedsTimeOrder { option, order });
            }
        }
        Ok(())
    }

    fn check_candidates(&self, spec: &JoinSpec) -> Result<(), OptionError> {
        let looks_ahead = self.first_given(&LOOKING_AHEAD);
        let Some(option) = (self.first_given(&["condition", "candidates"])).or(looks_ahead) else {
            return Ok(());
        };
        if let Some(other) = spec.other_order_or_cap() {
            return Err(OptionError::Clash { option, other });
        }
        if let Some(option) = looks_ahead.filter(|_| !spec.policy.looks_ahead()) {
            return Err(OptionError::NeedsLookingAhead(option, spec.policy));
        }
        if spec.a_capacity.and(spec.b_capacity).is_some() {
            return Err(OptionError::TwoCapacities);
        }
        if let Some(ending) = self.first_given(&["valid_to", "deleted"]) {
            return Err(OptionError::ConditionWithEnding(ending));
        }
        if spec.kind == JoinKind::Temporal && spec.tolerance.is_none() {
            return Err(OptionError::ConditionNeedsTolerance);
        }
        Ok(())
    }

    fn check_clashes(&self, spec: &JoinSpec) -> Result<(), OptionError> {
        if let (true, Some(other)) = (spec.policy.looks_ahead(), spec.other_order_or_cap()) {
            return Err(OptionError::PolicyClashes(spec.policy, other));
        }
        if let Some(other) = spec
            .other_order_or_cap()
            .filter(|_| spec.kind != JoinKind::Tumbling)
            && let Some((option, _)) = self.lengths().find(|(_, length)| length.is_calendar())
        {
            let option = option.to_owned();
            return Err(OptionError::CalendarClashes { option, other });
        }
        if spec.direction != Direction::Backward
            && let Some(option) = self.first_given(&["valid_to", "deleted"])
        {
            return Err(OptionError::NeedsBackward {
                option,
                direction: spec.direction,
            });
        }
        if spec.how.returns_only_a()
            && let Some(option) = self.first_given(&["gap", "overlap", "candidates"])
        {
            return Err(OptionError::NeedsPairs {
                option,
                how: spec.how,
            });
        }
        Ok(())
    }
}

fn check_windows(spec: &JoinSpec) -> Result<(), OptionError> {
    if !spec.windows.is_empty() && (spec.within.is_some() || spec.lower.and(spec.upper).is_some()) {
        return Err(OptionError::WindowsWithBothBounds);
    }
    let mut windows = spec.windows.iter().zip(spec.each_window());
    match windows.find(|(_, alone)| RuleSpec::of(alone).is_err()) {
        Some((window, _)) => Err(OptionError::EmptyWindow(window.text.clone())),
        None => Ok(()),
    }
}

fn check_aggregates(spec: &JoinSpec) -> Result<(), OptionError> {
    match spec.how {
        _ if spec.kind != JoinKind::Aggregate => Ok(()),
        _ if spec.aggregates.is_empty() => Err(OptionError::NoAggregates),
        _ if spec.prevailing && (spec.condition.is_some() || spec.has_ends()) => {
            Err(OptionError::Clash {
                option: "prevailing",
                other: if spec.has_ends() {
                    "`end`"
                } else {
                    "`condition`"
                },
            })
        }
        How::Left | How::Inner => Ok(()),
        other => Err(OptionError::HowOfAggregate(other)),
    }
}

fn check_name(name: &str, kind: JoinKind) -> Result<(), OptionError> {
    let known = || {
        let own = JOIN_OPTIONS.iter().filter(|option| option.is_for(kind));
        own.map(|option| format!("`{}`", option.info.name))
            .collect::<Vec<_>>()
            .join(", ")
    };
    match JoinOption::named(name) {
        Some(option) if option.is_for(kind) => Ok(()),
        Some(option) => Err(OptionError::OfAnotherJoin {
            name: name.to_owned(),
            owner: option.joins[0].to_string(),
            join: kind.to_string(),
            known: known(),
        }),
        None => Err(OptionError::Unknown {
            name: name.to_owned(),
            join: kind.to_string(),
            known: known(),
        }),
    }
}

impl JoinSpec {
    pub fn is_in_time_order(&self) -> bool {
        self.other_order().is_none()
    }

    /// Whether the output has A's columns as they came, and none of B's.
    pub fn shows_only_a(&self) -> bool {
        self.how.returns_only_a() || self.kind == JoinKind::Aggregate
    }

    /// Whether the options say that an input is in time order, or nearly so.
    pub fn streams(&self, side: Side) -> bool {
        self.sides[side].sorted || self.sides[side].lateness.is_some()
    }

    /// Whether each window of an aggregating join goes back to the first row.
    pub fn aggregates_all_earlier(&self) -> bool {
        self.kind == JoinKind::Aggregate
            && self.lower.or(self.within).is_none()
            && self.windows.is_empty()
    }

    /// Whether a version can end before the next one comes.
    pub fn ends_versions(&self) -> bool {
        self.valid_to.is_some() || self.deleted.is_some()
    }

    /// The option under which a row of A could wait for ever for a later version, as messages name it.
    pub fn waits_without_limit(&self) -> Option<String> {
        match self.direction {
            _ if self.tolerance.is_some() => None,
            _ if !self.interpolate.is_empty() => Some("`interpolate`".to_owned()),
            Direction::Backward => None,
            ahead => Some(format!("`direction` {ahead}")),
        }
    }

    /// Whether rows pair only as candidates, of which a rule must know all.
    pub fn has_candidates(&self) -> bool {
        let is_filtered = self.kind == JoinKind::Window && self.calendar_bounds().is_some();
        let texts = [&self.condition, &self.rank, &self.candidates];
        texts.iter().any(|text| text.is_some())
            || self.a_capacity.or(self.b_capacity).is_some()
            || is_filtered
    }

    fn other_order_or_cap(&self) -> Option<&'static str> {
        self.other_order()
            .or(self.max_buffer_per_side.map(|_| "`max_buffer_per_side`"))
    }

    /// The option that takes rows in another order than that of time, as messages name it.
    fn other_order(&self) -> Option<&'static str> {
        match (&self.arrival, self.order) {
            (Some(_), _) => Some("`arrival`"),
            (None, Order::Stream) => Some("`order` stream"),
            (None, Order::Time) => None,
        }
    }
}
