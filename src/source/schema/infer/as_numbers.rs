//! What a column's cells show as numbers, with a decimal point and with a decimal comma.
//!
//! It tracks the most digits on each side of the sign, so that the column gets a type that holds every cell exactly.
//! `1,234` fits both signs, and is left for `decimal_sign` to settle.

use std::net::Ipv4Addr;

use crate::source::schema::kind::{Kind, Setting, Verdict};
use crate::source::schema::parse::numbers::{self, Exact, MOST_DIGITS, Number};
use crate::source::schema::problem::{CellProblem, excerpt};
use crate::source::schema::record::Form;
use crate::source::schema::type_options::TypeOptions;

#[derive(Debug, Clone, Default)]
struct Numbers {
    whole_digits: u32,
    places: Option<(u32, u32)>,
    has_float: bool,
    has_long_whole: bool,
    last: Option<Exact>,
    falls: bool,
}

impl Numbers {
    #[inline(always)]
    fn see(&mut self, number: Number) {
        let Some(exact) = number.exact() else {
            self.has_float = true;
            return;
        };
        self.places = Some(
            self.places
                .map_or((exact.places, exact.places), |(least, most)| {
                    (least.min(exact.places), most.max(exact.places))
                }),
        );
        let digits = match number {
            Number::Whole(value) => value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1,
            _ => exact.whole_digits(),
        };
        self.whole_digits = self.whole_digits.max(digits);
        self.has_long_whole |= digits > f64::DIGITS && number.is_too_long_for_floats();
        if let Some(last) = self.last.replace(exact).filter(|_| !self.falls) {
            let places = last.places.max(exact.places);
            self.falls = match last.places == exact.places {
                true => exact.units < last.units,
                false => last
                    .at(places)
                    .zip(exact.at(places))
                    .is_none_or(|(last, now)| now < last),
            };
        }
    }

    fn kind(
        &self,
        mark: u8,
        Setting {
            live,
            floats,
            may_round,
            ..
        }: Setting,
    ) -> Option<Kind> {
        let (least, most) = self.places.unwrap_or((0, 0));
        // Later rows of a live input may have more places. Times must still fit 64 bits.
        let places = if live && most > 0 {
            most.max(19_u32.saturating_sub(self.whole_digits).min(9))
        } else {
            most
        };
        let precision = if live {
            MOST_DIGITS
        } else {
            (self.whole_digits + places).max(1)
        };
        match places {
            _ if self.has_float && self.has_long_whole && !may_round => None,
            _ if self.has_float || (floats && most > 0) => Some(Kind::Float { mark }),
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

/// Which decimal signs a column's cells fit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fits {
    Point,
    Comma,
    /// Only cells like `1.234` or `1,234` do.
    Both,
}

/// A column of numbers, some of which have a point or a comma.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Marked<'a> {
    pub fits: Fits,
    pub has_comma: bool,
    pub example: &'a str,
}

/// Each sign is followed until a cell refutes it. They share their work while all cells are whole numbers.
#[derive(Debug, Clone)]
pub(crate) struct NumberInference {
    point: Option<Numbers>,
    comma: Option<Numbers>,
    have_parted: bool,
    has_comma: bool,
    /// `192.168.100.200` would pass for thousands.
    are_addresses: bool,
    example: Option<String>,
}

impl NumberInference {
    pub fn new(types: &TypeOptions) -> Self {
        let way = |mark| {
            types
                .mark
                .is_none_or(|given| given == mark)
                .then(Numbers::default)
        };
        Self {
            point: way(b'.'),
            comma: way(b',').filter(|_| types.mark.is_some()),
            have_parted: types.mark.is_some(),
            has_comma: false,
            are_addresses: true,
            example: None,
        }
    }

    #[inline]
    pub fn stands(&self) -> bool {
        self.point.is_some() || self.comma.is_some()
    }

    /// Says what is wrong with the cell, or first in doubt.
    #[inline]
    pub fn see(&mut self, cell: &[u8], form: Form) -> Option<CellProblem> {
        self.are_addresses = self.are_addresses
            && str::from_utf8(cell).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok());
        if form == Form::Plain && self.see_whole(cell) {
            return None;
        }
        if !std::mem::replace(&mut self.have_parted, true) {
            self.comma = self.point.clone();
        }
        for (way, mark) in [(&mut self.point, b'.'), (&mut self.comma, b',')] {
            let Some(numbers) = way else { continue };
            match numbers::number(cell, mark).filter(|_| form == Form::Plain) {
                Some(number) => numbers.see(number),
                None => *way = None,
            }
        }

        let is_first_comma = self.comma.is_some() && !self.has_comma && cell.contains(&b',');
        self.has_comma |= is_first_comma;
        if is_first_comma
            || (self.example.is_none() && cell.iter().any(|byte| b".,".contains(byte)))
        {
            self.example = Some(excerpt(cell));
        }
        match (&self.point, &self.comma) {
            (None, None) => Some(CellProblem::NoNumber),
            (Some(_), Some(_)) if is_first_comma => Some(CellProblem::WhichDecimalSign),
            _ => None,
        }
    }

    /// Sees the cell if it is a whole number, and says so.
    #[inline(always)]
    pub fn see_whole(&mut self, cell: &[u8]) -> bool {
        let Some(whole) = numbers::whole(cell) else {
            return false;
        };
        self.are_addresses = false;
        if let Some(way) = &mut self.point {
            way.see(Number::Whole(whole));
        }
        if let Some(way) = &mut self.comma {
            way.see(Number::Whole(whole));
        }
        true
    }

    /// Whether every cell is a whole number in its one plain spelling.
    pub fn is_plain(&self) -> bool {
        !self.have_parted
    }

    pub fn are_addresses(&self) -> bool {
        self.are_addresses
    }

    pub fn marked(&self) -> Option<Marked<'_>> {
        let fits = match (&self.point, &self.comma) {
            (Some(_), Some(_)) => Fits::Both,
            (Some(_), None) => Fits::Point,
            (None, Some(_)) if !self.are_addresses => Fits::Comma,
            _ => return None,
        };
        Some(Marked {
            fits,
            has_comma: self.has_comma,
            example: self.example.as_deref()?,
        })
    }

    /// `mark` is the sign to take if both fit.
    pub fn verdict(&self, mark: Option<u8>, setting: Setting) -> Option<Verdict> {
        let (numbers, mark) = match (&self.point, &self.comma) {
            (Some(_), Some(comma)) if mark? == b',' => (comma, b','),
            (Some(point), _) => (point, b'.'),
            (None, comma) => (comma.as_ref().filter(|_| !self.are_addresses)?, b','),
        };
        Some(Verdict {
            kind: numbers.kind(mark, setting)?,
            ascends: !numbers.falls && !numbers.has_float,
        })
    }
}
