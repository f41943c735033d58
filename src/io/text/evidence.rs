//! What one column's cells show about its type.
//!
//! Each way of reading the column is followed until a cell refutes it. Two ways that differ only in
//! the decimal mark, or in the order of day and month, share their work until a cell tells them apart.

use super::cell::Form;
use super::declared::unit_for;
use super::kind::{Kind, Rules, Spelling, TimeShape, WHICH_FIRST, boolean, common_shape, is_missing_marker};
use super::numbers::{self, Exact, MOST_DIGITS, Number};
use super::times::{self, Moment, Read};

/// The seconds either side of 1970 that fit 64 bits as nanoseconds.
const NANOSECOND_RANGE: u64 = 9_223_372_035;

#[derive(Debug, Clone, Default)]
struct Numbers {
    whole_digits: u32,
    places: Option<(u32, u32)>,
    has_float: bool,
    last: Option<Exact>,
    falls: bool,
}

impl Numbers {
    #[inline]
    fn see(&mut self, number: Number) {
        let Some(exact) = number.exact() else {
            self.has_float = true;
            return;
        };
        self.places = Some(self.places.map_or((exact.places, exact.places), |(least, most)| {
            (least.min(exact.places), most.max(exact.places))
        }));
        let digits = match number {
            Number::Whole(value) => value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1,
            _ => exact.whole_digits(),
        };
        self.whole_digits = self.whole_digits.max(digits);
        if let Some(last) = self.last.replace(exact).filter(|_| !self.falls) {
            let places = last.places.max(exact.places);
            self.falls = last.at(places).zip(exact.at(places)).is_none_or(|(last, now)| now < last);
        }
    }

    fn kind(&self, mark: u8, live: bool) -> Option<Kind> {
        let (least, most) = self.places.unwrap_or((0, 0));
        // Later rows of a live input may have more places. Times must still fit 64 bits.
        let places =
            if live && most > 0 { most.max(19_u32.saturating_sub(self.whole_digits).min(9)) } else { most };
        let precision = if live { MOST_DIGITS } else { (self.whole_digits + places).max(1) };
        match places {
            _ if self.has_float => Some(Kind::Float { mark }),
            0 if self.whole_digits <= 19 => Some(Kind::Integer { mark }),
            _ if self.whole_digits + places > MOST_DIGITS => None,
            _ => Some(Kind::Decimal {
                mark,
                precision: precision as u8,
                places: places as u8,
                trim: least < places,
            }),
        }
    }
}

#[derive(Debug, Clone, Default)]
struct Times {
    shape: Option<TimeShape>,
    digits: u32,
    is_far: bool,
    last: Option<(i64, u32)>,
    falls: bool,
}

impl Times {
    #[inline]
    fn see(&mut self, moment: Result<Moment, &'static str>, rules: &Rules) -> Result<(), &'static str> {
        let moment = moment?;
        let (shape, time) = (rules.shape(moment), (rules.seconds(moment)?, moment.nanos));
        self.shape = Some(self.shape.map_or(Ok(shape), |known| common_shape(known, shape))?);
        self.digits = self.digits.max(moment.digits);
        self.is_far |= time.0.unsigned_abs() > NANOSECOND_RANGE;
        self.falls |= self.last.replace(time) > Some(time);
        if self.is_far && self.digits > 6 {
            return Err(
                "does not fit with the others: times with nanoseconds lie between the years 1678 and 2261",
            );
        }
        Ok(())
    }

    fn kind(&self, spelling: Spelling, live: bool, open_ended: bool) -> Option<Kind> {
        let room = if !live {
            0
        } else if self.is_far || open_ended {
            6
        } else {
            9
        };
        Some(Kind::Time { shape: self.shape?, unit: unit_for(self.digits.max(room)), spelling })
    }
}

/// A way of reading, unless a cell has refuted it.
type Way<T> = Option<T>;

#[derive(Debug, Clone)]
pub(super) struct Evidence {
    cells: usize,
    values: usize,
    nested: usize,
    is_boolean: bool,
    /// With a decimal point, and once a cell has had a separator, with a decimal comma.
    numbers: (Way<Numbers>, Option<Way<Numbers>>),
    /// With the day first, and once a cell has depended on it, with the month first.
    times: (Way<Times>, Option<Way<Times>>),
    patterned: Way<Times>,
    /// Every cell that could be read two ways had dots, and not commas or slashes.
    dotted: bool,
    /// Why the column is no time: the last cell to refute a way, or the first to leave a doubt.
    pub objection: Option<String>,
}

pub(super) struct Verdict {
    pub kind: Kind,
    pub ascends: bool,
}

impl Evidence {
    pub fn new(rules: &Rules) -> Self {
        let (numbers, times) = (Some(Numbers::default()), Some(Times::default()));
        Self {
            cells: 0,
            values: 0,
            nested: 0,
            is_boolean: true,
            numbers: match rules.mark {
                None => (numbers, None),
                Some(b'.') => (numbers, Some(None)),
                Some(_) => (None, Some(numbers)),
            },
            times: match rules.spelling {
                Spelling::DayFirst => (times.clone(), Some(None)),
                Spelling::MonthFirst => (None, Some(times.clone())),
                _ => (times.clone(), None),
            },
            patterned: times.filter(|_| rules.pattern.is_some()),
            dotted: true,
            objection: None,
        }
    }

    /// Takes a cell that is not NULL. What it returns about the cell becomes the objection.
    #[inline]
    pub fn see(&mut self, cell: &[u8], form: Form, rules: &Rules) -> Option<&'static str> {
        self.cells += 1;
        self.nested += usize::from(form == Form::JsonNested);
        let may_be_number = self.numbers.0.is_some() || matches!(self.numbers.1, Some(Some(_)));
        let may_be_time =
            self.times.0.is_some() || matches!(self.times.1, Some(Some(_))) || self.patterned.is_some();
        if !(may_be_number || may_be_time || self.is_boolean) || cell.is_empty() || is_missing_marker(cell) {
            return None;
        }
        self.values += 1;
        self.is_boolean = self.is_boolean && form == Form::Plain && boolean(cell).is_some();
        let time_problem = if may_be_time { self.see_time(cell, rules) } else { None };
        let number_problem = if may_be_number { self.see_number(cell, form) } else { None };
        // The way that lasted longest is the one that was meant.
        let is_number = self.numbers.0.is_some() || matches!(self.numbers.1, Some(Some(_)));
        if is_number || !may_be_time { number_problem } else { time_problem }
    }

    #[inline]
    fn see_number(&mut self, cell: &[u8], form: Form) -> Option<&'static str> {
        let (point, comma) = &mut self.numbers;
        if let Some(whole) = numbers::whole(cell).filter(|_| form == Form::Plain) {
            point.iter_mut().chain(comma.iter_mut().flatten()).for_each(|way| way.see(Number::Whole(whole)));
            return None;
        }
        let is_first = comma.is_none();
        let comma = comma.get_or_insert_with(|| point.clone());
        for (way, mark) in [(&mut *point, b'.'), (&mut *comma, b',')] {
            let Some(numbers) = way else { continue };
            match numbers::number(cell, mark).filter(|_| form == Form::Plain) {
                Some(number) => numbers.see(number),
                None => *way = None,
            }
        }
        match (point, comma) {
            (None, None) => Some("is no number, as the cells above it are"),
            (Some(_), Some(_)) if cell.contains(&b',') => {
                self.dotted = false;
                is_first.then_some(
                    "could have a decimal comma or thousands: say which with --decimal , or --decimal .",
                )
            }
            _ => None,
        }
    }

    #[inline]
    fn see_time(&mut self, cell: &[u8], rules: &Rules) -> Option<&'static str> {
        let follow = |way: &mut Way<Times>, moment| {
            let problem = way.as_mut()?.see(moment, rules).err();
            problem.inspect(|_| *way = None)
        };
        let mut problem = None;
        if self.patterned.is_some() {
            problem = follow(&mut self.patterned, rules.moment(cell, Spelling::Pattern));
        }
        let (day_first, month_first) = &mut self.times;
        let read = times::read(cell);
        let mut doubt = None;
        if let Some(Read::ByOrder(_)) = read {
            self.dotted &= cell.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.');
            if month_first.is_none() {
                (*month_first, doubt) = (Some(day_first.clone()), Some(WHICH_FIRST));
            }
        }
        problem = problem.or(follow(day_first, Rules::choose(read, Spelling::DayFirst)));
        if let Some(way) = month_first {
            problem = problem.or(follow(way, Rules::choose(read, Spelling::MonthFirst)));
        }
        let is_time = day_first.is_some() || matches!(month_first, Some(Some(_))) || self.patterned.is_some();
        if is_time { doubt } else { problem }
    }

    /// `rows` is the table's; a column with fewer values has NULLs, and then is not said to ascend.
    pub fn verdict(&self, rows: usize, commas_separate: bool, live: bool, open_ended: bool) -> Verdict {
        let of_times = |times: &Times, spelling| (times.kind(spelling, live, open_ended), times.falls);
        let of_numbers =
            |numbers: &Numbers, mark| (numbers.kind(mark, live), numbers.falls || numbers.has_float);
        let (kind, falls) = match (&self.patterned, &self.numbers, &self.times) {
            _ if self.cells == 0 => (Some(Kind::Null).filter(|_| !live), true),
            _ if self.nested == self.cells => (Some(Kind::Json), true),
            _ if self.values == 0 => (None, true),
            _ if self.is_boolean => (Some(Kind::Boolean), true),
            (Some(times), ..) => of_times(times, Spelling::Pattern),
            // Only cells like `1.234` or `1,234` fit both marks. A point is then a decimal point, and a
            // comma a decimal comma unless the file keeps commas to part its cells.
            (_, (Some(_), Some(Some(comma))), _) if !self.dotted => {
                (of_numbers(comma, b',').0.filter(|_| !commas_separate), comma.falls)
            }
            (_, (Some(point), _), _) => of_numbers(point, b'.'),
            (_, (None, Some(Some(comma))), _) => of_numbers(comma, b','),
            (.., (Some(times), None)) => of_times(times, Spelling::Plain),
            // No country writes a dotted date with the month first.
            (.., (Some(_), Some(Some(_)))) if !self.dotted => (None, true),
            (.., (Some(times), _)) => of_times(times, Spelling::DayFirst),
            (.., (None, Some(Some(times)))) => of_times(times, Spelling::MonthFirst),
            _ => (None, true),
        };
        Verdict { kind: kind.unwrap_or(Kind::Text), ascends: kind.is_some() && !falls && self.values == rows }
    }
}
