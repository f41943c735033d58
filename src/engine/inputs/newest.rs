//! The greatest time so far in one stream, which a row with a wrong clock does not move.
//!
//! A row that leaps more than `max_jump` ahead is either the first after a long silence, or a **stray**. Only the next
//! row can tell, so the leap does not count until then. No row is held back for this: the one that leaps is never
//! late itself, and just the watermark waits.
//!
//! ```text
//! 12:00  12:01  2062  12:02     the next row is far behind it again: a stray
//! 12:00  12:01  2062  2062      the next row is there too: time has really passed
//! ```

/// In ticks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Newest {
    /// The greatest time that counts.
    pub time: i64,
    /// The time of the last row, if it has leapt ahead.
    pub leap: Option<i64>,
}

impl Newest {
    pub const NONE: Self = Self::at(i64::MIN);

    pub const fn at(time: i64) -> Self {
        Self { time, leap: None }
    }

    /// Takes the time of the next row. If that shows the row before it to be a stray, it returns the stray's time.
    #[inline]
    pub fn see(&mut self, time: i64, max_jump: Option<i128>) -> Option<i64> {
        let leaps = |from: i64, to: i64| {
            max_jump.is_some_and(|most| i128::from(to) - i128::from(from) > most)
        };
        let stray = self.leap.take_if(|leap| leaps(time, *leap));
        self.time = self.time.max(self.leap.take().unwrap_or(i64::MIN));
        match leaps(self.time, time) {
            true => self.leap = Some(time),
            false => self.time = self.time.max(time),
        }
        stray
    }

    /// How far the stream is known to have come, if it now falls silent. A first row has nothing to speak against it.
    pub fn reached(self) -> i64 {
        match self.leap {
            Some(first) if self.time == i64::MIN => first,
            _ => self.time,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_definition() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let times = Vec::from_iter((0..8).map(|_| rng.i64(0..12)));
            let (mut newest, mut greatest) = (Newest::NONE, None::<i64>);
            newest.see(times[0], Some(3));
            for (time, next) in times.iter().zip(&times[1..]) {
                let is_stray = greatest.is_none_or(|earlier| time - earlier > 3) && time - next > 3;
                greatest = greatest.max((!is_stray).then_some(*time));
                assert_eq!(newest.see(*next, Some(3)), is_stray.then_some(*time));
                let with_next = greatest.max(newest.leap.is_none().then_some(*next));
                assert_eq!(newest.time, with_next.unwrap_or(i64::MIN), "{times:?}");
            }
        }
    }
}
