//! The types that an option can have: how each is read from text, and how front ends offer it.
//!
//! Each entry in the table of options names one of these. So all lengths, say, are parsed by the same code and fail
//! with the same words, whichever option or front end they come from.

use std::collections::{BTreeSet, HashSet};
use std::marker::PhantomData;
use std::time::Duration;

use super::error::OptionError;
use super::side::PerSide;
use super::values::choices::{Choice, TimeUnit};
use super::values::problem::ValueProblem;
use super::values::span::Amount;

/// What an option takes. The text names the type, as in `--within LENGTH`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Takes {
    /// It is on or off.
    Nothing,
    /// One value.
    One(&'static str),
    /// Any number of values.
    Many(&'static str),
}

/// What a front end knows of an option.
#[derive(Debug, Clone, Copy)]
pub struct OptionInfo {
    /// Its name in SQL, Rust and Python.
    pub name: &'static str,
    /// Its type.
    pub takes: Takes,
    /// Lines that each start with a space. Other options are named in backticks.
    pub(crate) help: &'static str,
}

impl OptionInfo {
    /// What it means, in lines. The first sentence can stand alone.
    pub fn help(&self) -> String {
        self.help
            .lines()
            .map(str::trim)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// An option as it was given, or not given.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub name: &'a str,
    pub texts: Option<&'a [String]>,
}

impl Given<'_> {
    /// Reads an option that takes one value. `None` if it was not given.
    fn one<T>(
        self,
        parse: impl Fn(&str) -> Result<T, ValueProblem>,
    ) -> Result<Option<T>, OptionError> {
        let name = self.name.to_owned();
        match self.texts {
            None => Ok(None),
            Some([text]) => parse(text)
                .map(Some)
                .map_err(|problem| OptionError::BadValue {
                    name,
                    text: text.clone(),
                    problem,
                }),
            Some(_) => Err(OptionError::NotOneValue(name)),
        }
    }

    fn choice<T: Choice>(self) -> Result<Option<T>, OptionError> {
        let words = || T::ALL.iter().map(T::to_string).collect();
        self.one(|word| T::named(word).ok_or_else(|| ValueProblem::NotOneOf(words())))
    }
}

pub(crate) trait OptionType {
    type Value;
    const TAKES: Takes;
    /// Whether it is measured against the time columns, and so has a say in their common unit.
    const IS_ON_TIME_AXIS: bool = false;

    fn parse(given: Given) -> Result<Self::Value, OptionError>;
}

pub(crate) struct Switch;

impl OptionType for Switch {
    type Value = bool;
    const TAKES: Takes = Takes::Nothing;

    fn parse(given: Given) -> Result<bool, OptionError> {
        let parse = |text: &str| {
            text.to_lowercase()
                .parse()
                .map_err(|_| ValueProblem::NoBoolean)
        };
        Ok(given.one(parse)?.unwrap_or(false))
    }
}

/// A column of an input.
pub(crate) struct Column;

impl OptionType for Column {
    type Value = Option<String>;
    const TAKES: Takes = Takes::One("COLUMN");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(|name| Ok(name.to_owned()))
    }
}

pub(crate) struct Columns;

impl OptionType for Columns {
    type Value = Vec<String>;
    const TAKES: Takes = Takes::Many("COLUMN");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        Ok(given.texts.unwrap_or_default().to_vec())
    }
}

/// The name of a column that the option adds to the output.
pub(crate) struct NewColumn;

impl OptionType for NewColumn {
    type Value = Option<String>;
    const TAKES: Takes = Takes::One("NAME");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        Column::parse(given)
    }
}

/// SQL, which is parsed once the inputs' columns are known.
pub(crate) struct Sql;

impl OptionType for Sql {
    type Value = Option<String>;
    const TAKES: Takes = Takes::One("SQL");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        Column::parse(given)
    }
}

/// Lists of SQL expressions, each of which gives a column.
pub(crate) struct SqlItems;

impl OptionType for SqlItems {
    type Value = Vec<String>;
    const TAKES: Takes = Takes::Many("SQL");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        Columns::parse(given)
    }
}

/// The name of a time zone, which only Arrow can check.
pub(crate) struct Zone;

impl OptionType for Zone {
    type Value = Option<String>;
    const TAKES: Takes = Takes::One("ZONE");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        Column::parse(given)
    }
}

/// A length of time, forward or back.
pub(crate) struct Length;

impl OptionType for Length {
    type Value = Option<Amount>;
    const TAKES: Takes = Takes::One("LENGTH");
    const IS_ON_TIME_AXIS: bool = true;

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(Amount::parse)
    }
}

/// A length that is not negative.
pub(crate) struct Distance;

impl OptionType for Distance {
    type Value = Option<Amount>;
    const TAKES: Takes = Length::TAKES;
    const IS_ON_TIME_AXIS: bool = true;

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(|text| not_negative(Amount::parse(text)?))
    }
}

/// A length that may also count months, years, calendar days or business days.
pub(crate) struct CalendarLength;

impl OptionType for CalendarLength {
    type Value = Option<Amount>;
    const TAKES: Takes = Length::TAKES;
    const IS_ON_TIME_AXIS: bool = true;

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(Amount::parse_with_calendar)
    }
}

/// Such a length that is not negative.
pub(crate) struct CalendarDistance;

impl OptionType for CalendarDistance {
    type Value = Option<Amount>;
    const TAKES: Takes = Length::TAKES;
    const IS_ON_TIME_AXIS: bool = true;

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(|text| not_negative(Amount::parse_with_calendar(text)?))
    }
}

fn not_negative(amount: Amount) -> Result<Amount, ValueProblem> {
    match amount.is_negative() {
        true => Err(ValueProblem::Negative),
        false => Ok(amount),
    }
}

/// One of a list of lengths.
#[derive(Debug, Clone)]
pub(crate) struct Listed {
    /// As it was typed, which the output shows.
    pub text: String,
    pub length: Amount,
}

/// The items of a list, which may be given one by one, or with commas between them.
pub(super) fn items_in(texts: &[String]) -> impl Iterator<Item = &str> {
    texts.iter().flat_map(|list| list.split(',')).map(str::trim)
}

/// Each length adds to the work for every row, so a list that was made by mistake must not run for ever.
const MOST_LENGTHS: usize = 10_000;

/// Different lengths of a type. The list is empty only if the option was not given.
pub(crate) struct ListOf<T>(PhantomData<T>);

impl<T: OptionType<Value = Option<Amount>>> OptionType for ListOf<T> {
    type Value = Vec<Listed>;
    const TAKES: Takes = Takes::Many("LENGTHS");
    const IS_ON_TIME_AXIS: bool = true;

    fn parse(Given { name, texts }: Given) -> Result<Self::Value, OptionError> {
        let Some(texts) = texts else {
            return Ok(Vec::new());
        };
        if !(1..=MOST_LENGTHS).contains(&items_in(texts).count()) {
            return Err(OptionError::NoList(name.to_owned(), MOST_LENGTHS));
        }
        let (mut list, mut seen) = (Vec::new(), HashSet::new());
        for text in items_in(texts).map(str::to_owned) {
            let texts = Some(std::slice::from_ref(&text));
            let length = T::parse(Given { name, texts })?.filter(|own| !own.is_zero());
            let length = length.unwrap_or(Amount::ZERO);
            if !seen.insert(length) {
                return Err(OptionError::BadValue {
                    name: name.to_owned(),
                    text,
                    problem: ValueProblem::Repeated,
                });
            }
            list.push(Listed { text, length });
        }
        Ok(list)
    }
}

/// A set of dates, which are read once the join has a calendar.
pub(crate) struct Dates;

impl OptionType for Dates {
    type Value = BTreeSet<String>;
    const TAKES: Takes = Takes::Many("DATES");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        Ok(items_in(given.texts.unwrap_or_default())
            .filter(|date| !date.is_empty())
            .map(str::to_owned)
            .collect())
    }
}

/// A length on the wall clock.
pub(crate) struct Timeout;

impl OptionType for Timeout {
    type Value = Option<Duration>;
    const TAKES: Takes = Takes::One("DURATION");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(|text| match Amount::parse(text)? {
            amount if !amount.timed => Err(ValueProblem::NoUnit),
            amount if amount.units <= 0 => Err(ValueProblem::NotPositive),
            amount => Ok(amount.duration().unwrap_or_default()),
        })
    }
}

pub(crate) struct Rows;

impl OptionType for Rows {
    type Value = Option<usize>;
    const TAKES: Takes = Takes::One("ROWS");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.one(|text| {
            text.parse()
                .ok()
                .filter(|rows| *rows > 0)
                .ok_or(ValueProblem::NoCount)
        })
    }
}

pub(crate) struct Unit;

impl OptionType for Unit {
    type Value = Option<TimeUnit>;
    const TAKES: Takes = Takes::One("UNIT");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        given.choice()
    }
}

/// One of a few words. The first is the default.
pub(crate) struct OneOf<T>(PhantomData<T>);

impl<T: Choice> OptionType for OneOf<T> {
    type Value = T;
    const TAKES: Takes = Takes::One("WORD");

    fn parse(given: Given) -> Result<T, OptionError> {
        Ok(given.choice()?.unwrap_or(T::ALL[0]))
    }
}

pub(crate) struct Suffixes;

impl OptionType for Suffixes {
    type Value = PerSide<String>;
    const TAKES: Takes = Takes::Many("A,B");

    fn parse(given: Given) -> Result<Self::Value, OptionError> {
        let texts: Vec<&str> = match given.texts {
            None => vec!["A", "B"],
            Some([both]) => both.split(',').collect(),
            Some(list) => list.iter().map(String::as_str).collect(),
        };
        match texts[..] {
            [a, b] => Ok(PerSide::new(a.to_owned(), b.to_owned())),
            _ => Err(OptionError::NotTwoValues(given.name.to_owned())),
        }
    }
}
