//! Turns options into a join that makes sense, or says which option is wrong.

use std::time::Duration;

use super::choices::{Choice, Direction, How, JoinKind, Order, Policy, Side, TimeUnit};
use super::options::JoinOptions;
use super::span::Amount;

type Checked<T> = Result<T, String>;

#[derive(Debug, Clone)]
pub(crate) struct JoinSpec {
    pub rule: Rule,
    pub how: How,
    pub sides: [SideSpec; 2],
    pub nulls_equal: bool,
    pub sequence: Sequence,
    pub idle_timeout: Option<Duration>,
    pub max_buffer: Option<usize>,
    pub suffixes: [String; 2],
    pub gap: Option<String>,
    pub status: Option<String>,
    pub valid_to: Option<String>,
    pub deleted: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Rule {
    Window { lower: Amount, upper: Amount, policy: Policy },
    Interval { lower: Amount, upper: Amount },
    Temporal { direction: Direction, strict: bool, tolerance: Option<Amount> },
    Tumbling { size: Amount, offset: Amount },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Sequence {
    Time,
    Stream,
    Arrival(String),
}

#[derive(Debug, Clone)]
pub(crate) struct SideSpec {
    pub keys: Vec<String>,
    pub time: Option<String>,
    pub time_unit: Option<TimeUnit>,
    pub sorted: bool,
    pub lateness: Option<Amount>,
}

const SIDED: &[&str] = &["key", "time", "time_unit", "sorted", "lateness"];
const SHARED: &[&str] = &["nulls_equal", "how", "idle_timeout", "suffixes", "gap", "status"];
const LENGTHS: &[&str] =
    &["within", "lower", "upper", "tolerance", "size", "offset", "lateness", "a_lateness", "b_lateness"];

fn own_options(kind: JoinKind) -> &'static [&'static str] {
    match kind {
        JoinKind::Window => {
            &["within", "lower", "upper", "policy", "order", "arrival", "max_buffer_per_side"]
        }
        JoinKind::Interval => &["within", "lower", "upper", "max_buffer_per_side"],
        JoinKind::Temporal => &["direction", "strict", "tolerance", "valid_to", "deleted"],
        JoinKind::Tumbling => &["size", "offset", "max_buffer_per_side"],
    }
}

impl JoinKind {
    pub(crate) fn takes(self, option: &str) -> bool {
        let unsided = option.strip_prefix("a_").or(option.strip_prefix("b_")).unwrap_or(option);
        SIDED.contains(&unsided) || SHARED.contains(&option) || own_options(self).contains(&option)
    }
}

impl JoinOptions {
    pub(crate) fn validate(&self, kind: JoinKind) -> Checked<JoinSpec> {
        self.check_names(kind)?;
        let spec = JoinSpec {
            rule: self.rule(kind)?,
            how: self.choice("how")?.unwrap_or(How::Inner),
            sides: [self.side(Side::A)?, self.side(Side::B)?],
            nulls_equal: self.flag("nulls_equal")?,
            sequence: self.sequence()?,
            idle_timeout: self.wall_clock("idle_timeout")?,
            max_buffer: self.count("max_buffer_per_side")?,
            suffixes: self.suffix_pair()?,
            gap: self.text("gap")?,
            status: self.text("status")?,
            valid_to: self.text("valid_to")?,
            deleted: self.text("deleted")?,
        };
        self.check_clashes(&spec)?;
        Ok(spec)
    }

    /// Every length that is measured against the time columns, with the name it was given under.
    pub(crate) fn lengths(&self) -> Vec<(&'static str, Amount)> {
        LENGTHS.iter().filter_map(|name| Some((*name, self.amount(name).ok()??))).collect()
    }

    fn check_names(&self, kind: JoinKind) -> Checked<()> {
        for name in self.values.keys().map(String::as_str) {
            if kind.takes(name) {
                continue;
            }
            let known = [own_options(kind), SIDED, SHARED].concat().join(", ");
            let elsewhere = JoinKind::ALL.iter().find(|other| own_options(**other).contains(&name));
            return Err(match elsewhere {
                Some(other) => format!(
                    "`{name}` belongs to the {other} join, not to the {kind} join, which takes: {known}"
                ),
                None => format!("unknown option `{name}`; the {kind} join takes: {known}"),
            });
        }
        Ok(())
    }

    fn rule(&self, kind: JoinKind) -> Checked<Rule> {
        Ok(match kind {
            JoinKind::Window => {
                let (lower, upper) = self.bounds(kind)?;
                let policy = self.choice("policy")?.unwrap_or(Policy::NearestWaiting);
                Rule::Window { lower, upper, policy }
            }
            JoinKind::Interval => {
                let (lower, upper) = self.bounds(kind)?;
                Rule::Interval { lower, upper }
            }
            JoinKind::Temporal => Rule::Temporal {
                direction: self.choice("direction")?.unwrap_or(Direction::Backward),
                strict: self.flag("strict")?,
                tolerance: self.length("tolerance")?,
            },
            JoinKind::Tumbling => {
                let size = self.amount("size")?.ok_or("the tumbling join needs `size`, such as 1h")?;
                if size.units <= 0 {
                    return Err("`size` must be greater than zero".into());
                }
                Rule::Tumbling { size, offset: self.amount("offset")?.unwrap_or(Amount::ZERO) }
            }
        })
    }

    fn bounds(&self, kind: JoinKind) -> Checked<(Amount, Amount)> {
        match (self.length("within")?, self.amount("lower")?, self.amount("upper")?) {
            (Some(within), None, None) => Ok((within.negated(), within)),
            (Some(_), ..) => Err("give either `within`, or `lower` and `upper`, not both".into()),
            (None, Some(lower), Some(upper)) => {
                // A duration against a bare number is compared later, once the column's unit is known.
                let comparable = lower.timed == upper.timed || lower.units.signum() != upper.units.signum();
                let places = lower.places.max(upper.places);
                if comparable && lower.at(places) > upper.at(places) {
                    return Err(
                        "`lower` is greater than `upper`; the bounds read lower <= tB - tA <= upper".into()
                    );
                }
                Ok((lower, upper))
            }
            _ => Err(format!("the {kind} join needs `within`, or both `lower` and `upper`")),
        }
    }

    fn side(&self, side: Side) -> Checked<SideSpec> {
        let name = |option: &str| self.name_for(side, option).unwrap_or_default();
        Ok(SideSpec {
            keys: self.values.get(&name("key")).cloned().unwrap_or_default(),
            time: self.text(&name("time"))?,
            time_unit: self.choice(&name("time_unit"))?,
            sorted: self.flag(&name("sorted"))?,
            lateness: self.length(&name("lateness"))?,
        })
    }

    fn sequence(&self) -> Checked<Sequence> {
        match (self.choice("order")?, self.text("arrival")?) {
            (Some(_), Some(_)) => Err("`order` and `arrival` each set the order: give one of them".into()),
            (None, Some(column)) => Ok(Sequence::Arrival(column)),
            (Some(Order::Stream), None) => Ok(Sequence::Stream),
            _ => Ok(Sequence::Time),
        }
    }

    fn suffix_pair(&self) -> Checked<[String; 2]> {
        let given = match self.values.get("suffixes").map(Vec::as_slice) {
            None => vec!["A".to_owned(), "B".to_owned()],
            Some([both]) => both.split(',').map(str::to_owned).collect(),
            Some(list) => list.to_vec(),
        };
        given.try_into().map_err(|_| "`suffixes` takes two values, one for A and one for B".into())
    }

    fn check_clashes(&self, spec: &JoinSpec) -> Checked<()> {
        let reordered = match spec.sequence {
            Sequence::Time => None,
            Sequence::Stream => Some("`order` stream"),
            Sequence::Arrival(_) => Some("`arrival`"),
        };
        for side in &spec.sides {
            if side.sorted && side.lateness.is_some() {
                return Err("`sorted` and `lateness` clash: an input is in order, or nearly so".into());
            }
            if let (Some(order), true) = (reordered, side.sorted || side.lateness.is_some()) {
                let option = if side.sorted { "sorted" } else { "lateness" };
                return Err(format!(
                    "`{option}` clashes with {order}, where the window decides what is late"
                ));
            }
        }
        match spec.rule {
            Rule::Window { policy: Policy::ClosestFirst, .. } => {
                if let Some(other) = reordered.or(spec.max_buffer.map(|_| "`max_buffer_per_side`")) {
                    return Err(format!("`policy` closest_first clashes with {other}"));
                }
            }
            Rule::Temporal { direction, .. } if direction != Direction::Backward => {
                if let Some(option) = ["valid_to", "deleted"].into_iter().find(|name| self.has(name)) {
                    return Err(format!("`{option}` needs `direction` backward, not {direction}"));
                }
            }
            _ => {}
        }
        if spec.gap.is_some() && spec.how.returns_only_a() {
            return Err(format!("`gap` clashes with `how` {}, which returns no pairs", spec.how));
        }
        Ok(())
    }

    fn text(&self, name: &str) -> Checked<Option<String>> {
        match self.values.get(name).map(Vec::as_slice) {
            None => Ok(None),
            Some([one]) => Ok(Some(one.clone())),
            Some(_) => Err(format!("`{name}` takes one value")),
        }
    }

    fn parsed<T>(&self, name: &str, parse: impl Fn(&str) -> Checked<T>) -> Checked<Option<T>> {
        let explain = |text: String| parse(&text).map_err(|why| format!("`{name}`: '{text}' {why}"));
        self.text(name)?.map(explain).transpose()
    }

    fn choice<T: Choice>(&self, name: &str) -> Checked<Option<T>> {
        let words = || T::ALL.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
        self.parsed(name, |word| T::named(word).ok_or_else(|| format!("is not one of: {}", words())))
    }

    fn flag(&self, name: &str) -> Checked<bool> {
        let parse = |text: &str| text.to_lowercase().parse().map_err(|_| "is not true or false".into());
        Ok(self.parsed(name, parse)?.unwrap_or(false))
    }

    fn count(&self, name: &str) -> Checked<Option<usize>> {
        let why = "is not a whole number above zero";
        self.parsed(name, |text| text.parse().ok().filter(|rows| *rows > 0).ok_or(why.into()))
    }

    fn amount(&self, name: &str) -> Checked<Option<Amount>> {
        self.parsed(name, |text| Ok(Amount::parse(text)?))
    }

    fn length(&self, name: &str) -> Checked<Option<Amount>> {
        self.parsed(name, |text| match Amount::parse(text)? {
            amount if amount.units < 0 => Err("is negative; give zero or more".into()),
            amount => Ok(amount),
        })
    }

    fn wall_clock(&self, name: &str) -> Checked<Option<Duration>> {
        self.parsed(name, |text| match Amount::parse(text)? {
            amount if !amount.timed => Err("needs a unit, such as 30s".into()),
            amount if amount.units <= 0 => Err("is not above zero".into()),
            amount => Ok(amount.duration().unwrap_or_default()),
        })
    }
}
