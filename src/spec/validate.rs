//! Checks that options make a join, or says which of them is wrong.

use super::option_types::{Length, OptionType, Sql, SqlItems};
use super::options::JoinOptions;
use super::rule::RuleSpec;
use super::side::Side;
use super::table::{JOIN_OPTIONS, JoinKind, JoinOption, JoinSpec};
use super::values::choices::{Direction, How, Order, Policy};
use super::values::span::Amount;

impl JoinOptions {
    pub(crate) fn validate(&self, kind: JoinKind) -> Result<JoinSpec, String> {
        self.values
            .keys()
            .try_for_each(|name| check_name(name, kind))?;
        let mut spec = JoinSpec::parse(kind, self)?;
        if spec.rank.is_some() && !self.has("policy") {
            spec.policy = Policy::ClosestFirst;
        }
        if kind == JoinKind::Aggregate && !self.has("how") {
            spec.how = How::Left;
        }
        RuleSpec::of(&spec)?;
        check_aggregates(&spec)?;
        self.check_order(&spec)?;
        self.check_candidates(&spec)?;
        self.check_clashes(&spec)?;
        Ok(spec)
    }

    /// Every length that is measured against the time columns, with the name it was given under.
    pub(crate) fn lengths(&self) -> impl Iterator<Item = (&str, Amount)> {
        let is_length =
            |name: &&String| JoinOption::named(name).is_some_and(|option| option.is_on_time_axis);
        let names = self.values.keys().filter(is_length);
        names.filter_map(|name| Some((name.as_str(), Length::parse(self.given(name)).ok()??)))
    }

    /// The text of every option that is SQL, and can read the columns of `side`.
    pub(crate) fn sql_texts(&self, side: Side) -> impl Iterator<Item = &str> {
        let is_sql = move |name: &str| {
            let takes = JoinOption::named(name).map(|option| option.info.takes);
            takes == Some(Sql::TAKES) || (takes == Some(SqlItems::TAKES) && side == Side::B)
        };
        let given = self.values.iter().filter(move |(name, _)| is_sql(name));
        given.flat_map(|(_, texts)| texts).map(String::as_str)
    }

    fn first_given<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.has(name))
    }

    fn check_order(&self, spec: &JoinSpec) -> Result<(), String> {
        if self.has("order") && self.has("arrival") {
            return Err("`order` and `arrival` each set the order: give one of them".into());
        }
        for side in spec.sides.iter() {
            let option = match (side.sorted, side.lateness) {
                (true, Some(_)) => {
                    return Err(
                        "`sorted` and `lateness` clash: an input is in order, or nearly so".into(),
                    );
                }
                (true, None) => "sorted",
                (false, Some(_)) => "lateness",
                (false, None) => continue,
            };
            if let Some(order) = spec.other_order() {
                return Err(format!(
                    "`{option}` clashes with {order}, where the window decides what is late"
                ));
            }
        }
        Ok(())
    }

    fn check_candidates(&self, spec: &JoinSpec) -> Result<(), String> {
        let Some(option) = self.first_given(&["condition", "rank", "candidates"]) else {
            return Ok(());
        };
        if let Some(other) = spec.other_order_or_cap() {
            return Err(format!("`{option}` clashes with {other}"));
        }
        if spec.rank.is_some() && spec.policy != Policy::ClosestFirst {
            return Err(format!(
                "`rank` needs `policy` closest_first, not {}",
                spec.policy
            ));
        }
        if let Some(ending) = self.first_given(&["valid_to", "deleted"]) {
            return Err(format!(
                "`condition` clashes with `{ending}`: test that column in the condition"
            ));
        }
        if spec.kind == JoinKind::Temporal && spec.tolerance.is_none() {
            return Err("with `condition`, the temporal join needs a `tolerance`: how far to look for a version that passes".into());
        }
        Ok(())
    }

    fn check_clashes(&self, spec: &JoinSpec) -> Result<(), String> {
        if let (Policy::ClosestFirst, Some(other)) = (spec.policy, spec.other_order_or_cap()) {
            return Err(format!("`policy` closest_first clashes with {other}"));
        }
        if spec.direction != Direction::Backward
            && let Some(option) = self.first_given(&["valid_to", "deleted"])
        {
            return Err(format!(
                "`{option}` needs `direction` backward, not {}",
                spec.direction
            ));
        }
        if spec.how.returns_only_a()
            && let Some(option) = self.first_given(&["gap", "candidates"])
        {
            return Err(format!(
                "`{option}` clashes with `how` {}, which returns no pairs",
                spec.how
            ));
        }
        Ok(())
    }
}

fn check_aggregates(spec: &JoinSpec) -> Result<(), String> {
    match spec.how {
        _ if spec.kind != JoinKind::Aggregate => Ok(()),
        _ if spec.aggregates.is_empty() => {
            Err("the aggregate join needs `aggregates`, such as 'count(*) AS n'".into())
        }
        How::Left | How::Inner => Ok(()),
        other => Err(format!(
            "the aggregate join returns each row of A at most once, so `how` is left or inner, not {other}"
        )),
    }
}

fn check_name(name: &str, kind: JoinKind) -> Result<(), String> {
    let known = || {
        let own = JOIN_OPTIONS.iter().filter(|option| option.is_for(kind));
        own.map(|option| format!("`{}`", option.info.name))
            .collect::<Vec<_>>()
            .join(", ")
    };
    match JoinOption::named(name) {
        Some(option) if option.is_for(kind) => Ok(()),
        Some(option) => Err(format!(
            "`{name}` belongs to the {} join, not to the {kind} join, which takes: {}",
            option.joins[0],
            known()
        )),
        None => Err(format!(
            "unknown option `{name}`; the {kind} join takes: {}",
            known()
        )),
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

    /// Whether a version can end before the next one comes.
    pub fn ends_versions(&self) -> bool {
        self.valid_to.is_some() || self.deleted.is_some()
    }

    /// Whether rows pair only as candidates, of which a rule must know all.
    pub fn has_candidates(&self) -> bool {
        self.condition.is_some() || self.rank.is_some() || self.candidates.is_some()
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
