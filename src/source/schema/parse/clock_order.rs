//! Tells the two passes through a repeated hour apart, by the order of the rows.
//!
//! When summer time ends, 02:30 happens twice. In a log that is in order, the rows before the clock steps back are in
//! the first pass, and the rest in the second. A clock that never steps back, or does so twice, is an error.

use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use crate::source::schema::problem::ClockProblem;

const HOUR: i64 = 3600;
const DAY: u64 = 86_400;

/// A local time: seconds, and their fraction in any one unit.
pub(crate) type Local = (i64, u32);

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Pass {
    #[default]
    Outside,
    First,
    Second,
}

/// A checkpoint stores it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClockOrder {
    pass: Pass,
    last: Option<Local>,
    /// How many rows in a row have had that time.
    run: usize,
    /// In hourly data the clock steps back to the very same time. The hour before shows after how many rows.
    usual_run: Option<usize>,
}

impl ClockOrder {
    /// The seconds to add to the earlier reading of the next row's time.
    /// `repeat` is the length of the repeated stretch that it lies in, if any.
    pub fn delay(&mut self, time: Local, repeat: Option<i64>) -> Result<i64, ClockProblem> {
        let last = self.last.replace(time);
        if last != Some(time) {
            self.usual_run = match last {
                Some(last) => repeat
                    .filter(|length| last == (time.0 - length, time.1))
                    .map(|_| self.run),
                None => (time.0 % HOUR == 0 && time.1 == 0).then_some(1),
            };
            self.run = 0;
        }
        self.run += 1;

        if repeat.is_none() || last.is_some_and(|last| last.0.abs_diff(time.0) > DAY) {
            self.end()?;
        }
        let Some(length) = repeat else { return Ok(0) };
        let repeats_itself = self
            .usual_run
            .is_some_and(|usual| self.run == usual + 1 || self.run > 2 * usual);
        let steps_back = repeats_itself || (self.pass != Pass::Outside && last > Some(time));
        self.pass = match (self.pass, steps_back) {
            (Pass::Second, true) => return Err(ClockProblem::StepsBackTwice),
            (Pass::Second, _) | (_, true) => Pass::Second,
            _ => Pass::First,
        };
        Ok(if self.pass == Pass::Second { length } else { 0 })
    }

    /// The rows end, or leave the repeated hour.
    pub fn end(&mut self) -> Result<(), ClockProblem> {
        if std::mem::take(&mut self.pass) == Pass::First {
            Err(ClockProblem::NeverStepsBack)
        } else {
            Ok(())
        }
    }
}
