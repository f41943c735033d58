//! What a column's cells show as times: by the pattern, with the day first, and with the month first.
//!
//! All three readings start out possible, and a cell such as `13/04/2026` refutes one. If the order of day and month is
//! still open at the end, and matters, the column is not silently read in either.

use datafusion::common::Result;

use crate::source::schema::declared::unit_for;
use crate::source::schema::guess::Guess;
use crate::source::schema::kind::{Kind, Setting, Spelling, TimeShape, Verdict, common_shape};
use crate::source::schema::parse::numbers::is_infinity;
use crate::source::schema::parse::times::{self, Moment, Read};
use crate::source::schema::problem::{CellProblem, excerpt};
use crate::source::schema::type_options::TypeOptions;

/// The seconds either side of 1970 that fit 64 bits as nanoseconds.
const NANOSECOND_RANGE: u64 = 9_223_372_035;

/// The year 9999 starts about here. Such a date stands for "never", and its time of day does not matter.
const FOREVER: i64 = 253_370_000_000;

#[derive(Debug, Clone, Default)]
struct Times {
    shape: Option<TimeShape>,
    has_clock: bool,
    /// Some cell is a date alone.
    has_date: bool,
    digits: u32,
    is_far: bool,
    last: Option<(i64, u32)>,
    falls: bool,
    /// Whether every year of two digits, if there is one, could stand first.
    years_may_lead: Option<bool>,
    /// The latest of the days whose year may have had two digits, from the epoch.
    latest_day: Option<i32>,
}

impl Times {
    #[inline(always)]
    fn see(
        &mut self,
        moment: Result<Moment, CellProblem>,
        types: &TypeOptions,
    ) -> Result<(), CellProblem> {
        let moment = moment?;
        let (shape, time) = (types.shape(moment), (types.seconds(moment)?, moment.nanos));
        self.shape = Some(
            self.shape
                .map_or(Ok(shape), |known| common_shape(known, shape))?,
        );
        self.has_clock |= moment.clock.is_some();
        self.has_date |= moment.clock.is_none() && time.0 < FOREVER;
        self.digits = self.digits.max(moment.digits);
        self.is_far |= time.0.unsigned_abs() > NANOSECOND_RANGE;
        self.falls |= self.last.replace(time) > Some(time);
        if moment.year_may_lead.is_some() || types.pattern.is_some() {
            self.latest_day = self.latest_day.max(moment.day);
        }
        if let Some(may_lead) = moment.year_may_lead {
            self.years_may_lead = Some(may_lead && self.years_may_lead != Some(false));
        }
        if self.is_far && self.digits > 6 {
            return Err(CellProblem::TooFarForOthers);
        }
        Ok(())
    }

    fn kind(&self, spelling: Spelling, setting: Setting) -> Option<Kind> {
        let room_for_later_rows = match setting {
            Setting { live: false, .. } => 0,
            _ if self.is_far || setting.open_ended => 6,
            _ => 9,
        };
        Some(Kind::Time {
            shape: self.shape?,
            unit: unit_for(self.digits.max(room_for_later_rows)),
            spelling,
        })
    }
}

/// Each way is followed until a cell refutes it. The two orders share their work until a cell tells them apart.
#[derive(Debug, Clone)]
pub(crate) struct TimeInference {
    patterned: Option<Times>,
    day_first: Option<Times>,
    month_first: Option<Times>,
    have_parted: bool,
    /// Every cell that could be read two ways had dots.
    is_dotted: bool,
    /// The cells that say `infinity`, which is no reason against any way.
    pub infinities: usize,
    /// The first cell that left anything open.
    example: Option<String>,
}

impl TimeInference {
    pub fn new(types: &TypeOptions) -> Self {
        Self {
            patterned: types.pattern.is_some().then(Times::default),
            day_first: (types.spelling != Spelling::MonthFirst).then(Times::default),
            month_first: (types.spelling == Spelling::MonthFirst).then(Times::default),
            have_parted: types.spelling != Spelling::Plain,
            is_dotted: true,
            infinities: 0,
            example: None,
        }
    }

    #[inline]
    pub fn stands(&self) -> bool {
        self.day_first.is_some() || self.month_first.is_some() || self.patterned.is_some()
    }

    /// Says what is wrong with the cell, or first in doubt.
    #[inline]
    pub fn see(&mut self, cell: &[u8], types: &TypeOptions) -> Option<CellProblem> {
        let follow = |way: &mut Option<Times>, moment| {
            let problem = way.as_mut()?.see(moment, types).err();
            problem.inspect(|_| *way = None)
        };
        if let Some(seen) = self.see_iso(cell, types) {
            return seen.err().inspect(|_| self.day_first = None);
        }
        let (read, mut problem, mut doubt) = (times::read(cell), None, None);
        if read.is_none() && is_infinity(cell) {
            self.infinities += 1;
            return None;
        }
        if self.patterned.is_some() {
            problem = follow(&mut self.patterned, types.moment(cell, Spelling::Pattern));
        }
        if let Some(
            Read::ByOrder(_)
            | Read::Certain(Moment {
                year_may_lead: Some(true),
                ..
            }),
        ) = read
        {
            self.example.get_or_insert_with(|| excerpt(cell));
        }
        if let Some(Read::ByOrder(_)) = read {
            self.is_dotted &= cell.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.');
            if !std::mem::replace(&mut self.have_parted, true) {
                (self.month_first, doubt) = (self.day_first.clone(), Some(CellProblem::WhichFirst));
            }
        }
        problem = problem.or(follow(
            &mut self.day_first,
            TypeOptions::choose(read, Spelling::DayFirst),
        ));
        if self.month_first.is_some() {
            problem = problem.or(follow(
                &mut self.month_first,
                TypeOptions::choose(read, Spelling::MonthFirst),
            ));
        }
        if self.stands() { doubt } else { problem }
    }

    /// Sees the cell if it is in the commonest form, and just one way is followed. If it refutes that way, it must be
    /// given to [`see`](Self::see), which comes to the same end.
    #[inline(always)]
    pub fn see_iso(&mut self, cell: &[u8], types: &TypeOptions) -> Option<Result<(), CellProblem>> {
        match (&self.patterned, &self.month_first, &mut self.day_first) {
            (None, None, Some(times)) => Some(times.see(Ok(times::iso(cell)?), types)),
            _ => None,
        }
    }

    pub fn fits_pattern(&self) -> bool {
        self.patterned.is_some()
    }

    fn chosen(&self) -> Option<(&Times, Spelling)> {
        match (&self.patterned, &self.day_first, &self.month_first) {
            (Some(times), ..) => Some((times, Spelling::Pattern)),
            (_, Some(times), _) if !self.have_parted => Some((times, Spelling::Plain)),
            // No country writes a dotted date with the month first.
            (_, Some(_), Some(_)) if !self.is_dotted => None,
            (_, Some(times), _) => Some((times, Spelling::DayFirst)),
            (.., times) => Some((times.as_ref()?, Spelling::MonthFirst)),
        }
    }

    /// Whether no cell has a time of day.
    pub fn are_dates(&self) -> bool {
        self.chosen().is_some_and(|(times, _)| !times.has_clock)
    }

    pub fn verdict(&self, setting: Setting) -> Option<Verdict> {
        let (times, spelling) = self.chosen()?;
        Some(Verdict {
            kind: times.kind(spelling, setting)?,
            ascends: !times.falls && self.infinities == 0,
        })
    }

    /// A spreadsheet may write a midnight as a bare date, so among times such an end may or may not be a whole day.
    pub fn about_dates_among_ends(&self, column: &str, types: &TypeOptions) -> Option<Guess> {
        let (times, _) = self.chosen()?;
        (times.has_clock && times.has_date && types.roles.is_included_end(column)).then(|| {
            let column = excerpt(column.as_bytes());
            Guess::warning(
                format!("dates in {column}"),
                format!("column '{column}' has times, so a date in it ends its range at that day's start"),
                "if the whole day belongs to the range, write 23:59:59 after the date",
            )
        })
    }

    /// A year of two digits is taken for one near today, and a birthday in 55 then comes out in 2055.
    pub fn about_future_years(&self, column: &str, types: &TypeOptions) -> Option<Guess> {
        let (times, spelling) = self.chosen()?;
        let has_short_years = match spelling {
            Spelling::Pattern => types.pattern.as_ref()?.has_short_year(),
            _ => times.years_may_lead.is_some(),
        };
        let latest =
            chrono::NaiveDate::from_epoch_days(times.latest_day?).filter(|_| has_short_years)?;
        // Somewhere it is tomorrow already.
        (latest > chrono::Utc::now().date_naive().succ_opt()?).then(|| {
            let column = excerpt(column.as_bytes());
            let finding = format!(
                "a year of two digits in column '{column}' comes out in the future, as {latest}"
            );
            Guess::warning(
                format!("century in {column}"),
                finding,
                "if it is of the last century, write all four digits",
            )
        })
    }

    pub fn guess(&self, column: &str, types: &TypeOptions) -> Option<Guess> {
        let (times, spelling) = self
            .chosen()
            .filter(|_| types.spelling == Spelling::Plain && !self.fits_pattern())?;
        let first = if spelling == Spelling::MonthFirst {
            "month"
        } else {
            "day"
        };
        let dates = format!(
            "dates like '{}' in column '{}'",
            self.example.as_ref()?,
            excerpt(column.as_bytes())
        );
        if times.years_may_lead == Some(true) {
            let finding = format!("{dates} are read with the year last, though it could be first");
            return Some(Guess::warning(
                "year",
                finding,
                "give `time_format=day-first`, or a pattern such as %y/%m/%d",
            ));
        }
        let finding = format!("{dates} are read with the {first} first");
        match spelling {
            Spelling::Plain => None,
            _ if self.day_first.is_some() && self.month_first.is_some() => Some(Guess::warning(
                first,
                finding + ", which no cell proves",
                "say which with `time_format`",
            )),
            _ => Some(Guess::note(
                first,
                finding,
                "`time_format` says so outright",
            )),
        }
    }
}
