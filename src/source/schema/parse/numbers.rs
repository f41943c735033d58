//! Reads a cell as a number, without losing a digit.
//!
//! Inference and conversion call the same functions, so a cell that has passed the first also passes the second. A
//! number with a decimal sign is kept as exact digits, and not as a float.

/// `units / 10^places`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Exact {
    pub units: i128,
    pub places: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Whole(i64),
    /// Written with a decimal mark or with groups of thousands.
    Marked(Exact),
    Float(f64),
}

pub(crate) const MOST_DIGITS: u32 = 38;
/// The minus of typesetters, and of spreadsheets in some languages.
pub(crate) const MINUS: &str = "\u{2212}";

/// A whole number in its one plain spelling: `007` and `+7` are other things.
#[inline(always)]
pub(crate) fn whole(cell: &[u8]) -> Option<i64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if digits.is_empty() || digits.len() > 19 || (digits[0] == b'0' && cell.len() > 1) {
        return None;
    }
    let mut value = 0_u64;
    for byte in digits {
        value = value * 10 + u64::from(byte.checked_sub(b'0').filter(|digit| *digit < 10)?);
    }
    if digits.len() < cell.len() {
        0_i64.checked_sub_unsigned(value)
    } else {
        value.try_into().ok()
    }
}

/// `mark` is the decimal mark; the other of `.` and `,` may group thousands.
pub(crate) fn number(cell: &[u8], mark: u8) -> Option<Number> {
    if let Some(value) = whole(cell) {
        return Some(Number::Whole(value));
    }
    if !cell.is_ascii() {
        let plain = str::from_utf8(cell).ok()?.replace(MINUS, "-");
        return plain
            .is_ascii()
            .then(|| number(plain.as_bytes(), mark))
            .flatten();
    }
    let unsigned = cell
        .strip_prefix(b"-")
        .or(cell.strip_prefix(b"+"))
        .unwrap_or(cell);
    let (integer, rest) = unsigned.split_at(
        unsigned
            .iter()
            .position(|byte| [mark, b'e', b'E'].contains(byte))
            .unwrap_or(unsigned.len()),
    );
    let fraction = rest
        .strip_prefix(&[mark])
        .map(|rest| &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()]);
    let exponent = &rest[fraction.map_or(0, |fraction| fraction.len() + 1)..];
    let is_plain = integer.iter().all(u8::is_ascii_digit);
    if !(is_plain || in_thousands(integer, b'.' + b',' - mark))
        || (integer.len() > 1 && integer[0] == b'0')
        || fraction == Some(b"")
    {
        return is_infinity(cell).then(|| {
            Number::Float(if cell[0] == b'-' {
                -f64::INFINITY
            } else {
                f64::INFINITY
            })
        });
    }
    let digits = integer
        .iter()
        .filter(|byte| byte.is_ascii_digit())
        .chain(fraction.unwrap_or_default());
    if let [b'e' | b'E', after @ ..] = exponent {
        // `12e4` is more often an id than a number; programs write `1.2e5` or `1e-05`.
        let is_number =
            (fraction.is_some() || matches!(after, [b'+' | b'-', ..])) && digits.count() <= 19;
        let text = String::from_utf8_lossy(cell).replace(char::from(mark), ".");
        return text
            .parse()
            .ok()
            .filter(|value: &f64| is_number && value.is_finite())
            .map(Number::Float);
    }
    if !exponent.is_empty()
        || (is_plain && fraction.is_none())
        || digits.clone().count() > MOST_DIGITS as usize
    {
        return None;
    }
    let units = digits.fold(0, |units, digit| units * 10 + i128::from(digit - b'0'));
    let places = fraction.map_or(0, <[u8]>::len) as u32;
    Some(Number::Marked(Exact {
        units: if cell[0] == b'-' { -units } else { units },
        places,
    }))
}

/// An amount such as `$12.50`, `(8,009.75)` or `1 200,50- €` as a bare number. `None` if it is one already.
pub(crate) fn amount(cell: &[u8]) -> Option<Vec<u8>> {
    let is_ornament = |c: char| "$€£¥₹".contains(c) || c.is_whitespace();
    let signed = str::from_utf8(cell).ok()?.trim_matches(is_ornament);
    let in_parentheses = signed
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let negated = in_parentheses
        .or(signed.strip_prefix('-'))
        .or(signed.strip_prefix(MINUS))
        .or(signed.strip_suffix('-'));
    let digits = negated.unwrap_or(signed).trim_matches(is_ornament);
    let groups: Vec<_> = digits
        .split([' ', '\u{a0}', '\u{202f}', '\'', '’'])
        .collect();
    let is_group = |group: &&str| group.bytes().take_while(u8::is_ascii_digit).count() == 3;
    let digits = groups[1..].iter().all(is_group).then(|| groups.concat())?;
    let bare = format!("{}{digits}", if negated.is_some() { "-" } else { "" }).into_bytes();
    (bare != cell && !digits.starts_with(['-', '+'])).then_some(bare)
}

fn in_thousands(integer: &[u8], separator: u8) -> bool {
    let mut groups = integer.split(|byte| *byte == separator);
    let is_group = |group: &[u8], least: usize| {
        (least..=3).contains(&group.len()) && group.iter().all(u8::is_ascii_digit)
    };
    groups.next().is_some_and(|first| is_group(first, 1)) && groups.all(|group| is_group(group, 3))
}

pub(crate) fn is_infinity(cell: &[u8]) -> bool {
    let unsigned = cell
        .strip_prefix(b"-")
        .or(cell.strip_prefix(b"+"))
        .unwrap_or(cell);
    unsigned.eq_ignore_ascii_case(b"inf") || unsigned.eq_ignore_ascii_case(b"infinity")
}

impl Number {
    /// Whether it is a whole number that no float holds.
    pub fn is_too_long_for_floats(self) -> bool {
        matches!(self, Self::Whole(value) if value as f64 as i128 != i128::from(value))
    }

    pub fn exact(self) -> Option<Exact> {
        match self {
            Self::Whole(value) => Some(Exact {
                units: value.into(),
                places: 0,
            }),
            Self::Marked(exact) => Some(exact),
            Self::Float(_) => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Marked(Exact { units, places }) => {
                format!("{units}e-{places}").parse().unwrap_or(f64::NAN)
            }
            Self::Float(value) => value,
        }
    }
}

impl Exact {
    /// The units at other places, if no digit is lost.
    pub fn at(self, places: u32) -> Option<i128> {
        match places.checked_sub(self.places) {
            Some(more) => self.units.checked_mul(10_i128.checked_pow(more)?),
            None => Some(10_i128.pow(self.places - places))
                .filter(|unit| self.units % unit == 0)
                .map(|unit| self.units / unit),
        }
    }

    pub fn whole_digits(self) -> u32 {
        self.units
            .unsigned_abs()
            .checked_ilog10()
            .map_or(0, |digits| (digits + 1).saturating_sub(self.places))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() {
        let marked = |units, places| Some(Number::Marked(Exact { units, places }));
        assert_eq!(
            number(b"-9223372036854775808", b'.'),
            Some(Number::Whole(i64::MIN))
        );
        assert_eq!(number(b"51.9500", b'.'), marked(519_500, 4));
        assert_eq!(number(b"-1.234,50", b','), marked(-123_450, 2));
        assert_eq!(number(b"1e-05", b'.'), Some(Number::Float(1e-5)));
    }

    #[test]
    fn ids_are_no_numbers() {
        for id in [
            "007",
            "+4930123",
            "9223372036854775808",
            "12e4",
            "1.2.3",
            "00.5",
            "-",
            ".",
            "1.",
            "-0",
            "e5",
            "",
        ] {
            assert_eq!(number(id.as_bytes(), b'.'), None, "{id}");
        }
    }
}
