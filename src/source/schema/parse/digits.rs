//! Reads the digits of an ISO time eight bytes at a time.
//!
//! A large file of text spends more on its times than on any other cell, and does so in both of its readings. So the
//! bytes are checked and added up as one 64-bit word, and the date is counted without a call.

const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

/// The value of each digit, if the text has a digit wherever `shape` has a zero, and otherwise the same bytes.
#[inline(always)]
fn digits(text: &[u8; 8], shape: &[u8; 8]) -> Option<u64> {
    let values = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*shape);
    // With this added, a byte that is above 9, or for another sign above 0, has its high bit set.
    let room = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x7f - 9 } else { 0x7f }));
    ((values | values.wrapping_add(room)) & HIGH_BITS == 0).then_some(values)
}

/// For each place, the number that its digit makes with the next.
#[inline(always)]
pub(super) fn pairs_of_digits(text: &[u8; 8], shape: &[u8; 8]) -> Option<[u32; 8]> {
    let values = digits(text, shape)?;
    Some((values * 10 + (values >> 8)).to_le_bytes().map(u32::from))
}

#[inline(always)]
pub(super) fn eight_digits(text: &[u8; 8]) -> Option<u32> {
    let ones = digits(text, b"00000000")?;
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some(fours as u32 * 10_000 + (fours >> 32) as u32)
}

/// The days from 1970 to a date, if there is such a date.
#[inline(always)]
pub(super) fn epoch_day(year: u32, month: u32, day: u32) -> Option<i32> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let &[before, until] = DAYS_BEFORE
        .get((month as usize).checked_sub(1)?..)?
        .first_chunk()?;
    let is_leap_year =
        || year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    if day.wrapping_sub(1) >= until - before && !(month == 2 && day == 29 && is_leap_year()) {
        return None;
    }
    // The leap days so far. They repeat every 400 years, and that many are added so that no year is below zero.
    let last = year + 400 - u32::from(month <= 2);
    let leap_days = last / 4 - last / 100 + last / 400;
    const DAYS_TO_1970: u32 = 1970 * 365 + 2369 / 4 - 2369 / 100 + 2369 / 400;
    Some((year * 365 + leap_days + before + day - 1).wrapping_sub(DAYS_TO_1970) as i32)
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;

    use super::*;

    #[test]
    fn dates_are_those_of_the_calendar() {
        for year in (0..=9999).filter(|year| year % 100 < 5 || (1960..2040).contains(year)) {
            for (month, day) in
                (0..14).flat_map(|month| [0, 1, 28, 29, 30, 31, 32].map(|day| (month, day)))
            {
                let date = NaiveDate::from_ymd_opt(year as i32, month, day);
                assert_eq!(
                    epoch_day(year, month, day),
                    date.map(|date| date.to_epoch_days())
                );
            }
        }
    }

    #[test]
    fn any_other_byte_in_any_place_is_noticed() {
        for (place, byte) in (0..8).flat_map(|place| (0..=u8::MAX).map(move |byte| (place, byte))) {
            let (mut number, mut clock) = (*b"90817263", *b"23:59:07");
            (number[place], clock[place]) = (byte, byte);
            let parsed = byte
                .is_ascii_digit()
                .then(|| str::from_utf8(&number).unwrap().parse().unwrap());
            assert_eq!(eight_digits(&number), parsed);
            let fits = if place % 3 == 2 {
                byte == b':'
            } else {
                byte.is_ascii_digit()
            };
            assert_eq!(pairs_of_digits(&clock, b"00:00:00").is_some(), fits);
        }
    }
}
