//! Why the text of an option is not a value of its type.
//!
//! The parsers know the text, but not which option it was given for. They return a [`ValueProblem`], and the caller
//! puts the option and the text before it.

/// It completes a sentence that starts with the text, as in "'5x' is too long".
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum ValueProblem {
    #[error("is not a duration: write one like 20ms, 1h30m or 7d, or a bare number")]
    NoLength,
    #[error("is too long")]
    TooLong,
    #[error("is finer than a nanosecond")]
    TooFine,
    #[error(
        "counts months, years, calendar days or business days, whose length varies: use days, such as 30d"
    )]
    CalendarUnit,
    #[error("could be months or minutes: write mo for months, or m for minutes")]
    MonthsOrMinutes,
    #[error("is not a whole number of months or days: add the rest in a fixed unit, as in 1mo15d")]
    PartOfAStep,
    #[error("is negative; give zero or more")]
    Negative,
    #[error("is in the list twice; give each length once")]
    Repeated,
    #[error("needs a unit, such as 30s")]
    NoUnit,
    #[error("is not above zero")]
    NotPositive,
    #[error("is not a whole number above zero")]
    NoCount,
    #[error("is not true or false")]
    NoBoolean,
    #[error("is not one of: {}", .0.join(", "))]
    NotOneOf(Vec<String>),
}
