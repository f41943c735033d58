//! Seeded cases with few keys and short spans, so that ties and boundaries are the usual thing.

use std::ops::Range;

use datafusion_timejoin::{Direction, How, JoinKind, JoinOptions, Order, Policy, TimeUnit};
use fastrand::Rng;

use super::model::{CalendarLengths, Case, Criteria, Ends, NEVER, Row, Rule, Sequence};
use super::model_calendar::{Calendar, DAY, Length};

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn rows(rng: &mut Rng, count: usize, keys: i64, span: i64, base: i64) -> Vec<Row> {
    let nulls = pick(rng, &[0, 10]);
    let mut row = |_| {
        let t = base + rng.i64(0..span);
        Row {
            key: Some(rng.i64(0..keys).min(rng.i64(0..keys))).filter(|_| rng.u8(..) >= nulls),
            t: Some(t).filter(|_| rng.u8(..) >= nulls),
            arrival: t - base + rng.i64(0..8),
            until: Some(t.saturating_add(rng.i64(0..6))).filter(|_| rng.bool()),
        }
    };
    let mut rows: Vec<Row> = (0..count).map(&mut row).collect();
    if rng.u8(0..4) > 0 {
        rows.sort_by_key(|row| row.arrival);
    }
    rows
}

pub fn rule(rng: &mut Rng, in_time_order: bool) -> Rule {
    let (width, start) = (pick(rng, &[0, 1, 3, 8, 100]), rng.i64(-8..6));
    let (lower, upper) = if rng.bool() {
        (-width, width)
    } else {
        (start, start + width)
    };
    match rng.u8(0..8) {
        0..=3 => {
            let policy = pick(
                rng,
                &[
                    Policy::NearestWaiting,
                    Policy::NearestWaiting,
                    Policy::OldestWaiting,
                    Policy::ClosestFirst,
                ],
            );
            let sequence = pick(
                rng,
                &[
                    Sequence::Time,
                    Sequence::Time,
                    Sequence::Stream,
                    Sequence::Arrival,
                ],
            );
            let sequence = if in_time_order || policy == Policy::ClosestFirst {
                Sequence::Time
            } else {
                sequence
            };
            Rule::Window {
                lower,
                upper,
                policy,
                sequence,
            }
        }
        4 => Rule::Interval { lower, upper },
        5 => Rule::Tumbling {
            size: width + 1,
            offset: start,
        },
        _ => {
            let direction = pick(
                rng,
                &[Direction::Backward, Direction::Forward, Direction::Nearest],
            );
            let [valid_to, deleted] =
                [(); 2].map(|()| direction == Direction::Backward && rng.bool());
            Rule::Temporal {
                direction,
                strict: rng.bool(),
                tolerance: rng.bool().then_some(width),
                valid_to,
                deleted,
            }
        }
    }
}

pub fn case(rng: &mut Rng, with_lateness: bool) -> Case {
    let rule = rule(rng, with_lateness);
    let takes_cap = !matches!(
        rule,
        Rule::Temporal { .. }
            | Rule::Window {
                policy: Policy::ClosestFirst,
                ..
            }
    );
    let (span, keys) = (pick(rng, &[2, 30, 300]), pick(rng, &[1, 4, 40]));
    // The edges of a window must fit 64 bits.
    let base = if let Rule::Tumbling { .. } = rule {
        -50
    } else {
        pick(rng, &[0, -100, i64::MIN, i64::MAX - span + 1])
    };
    let mut case = Case {
        rule,
        ends: Ends::default(),
        calendar: None,
        criteria: Criteria::default(),
        how: pick(
            rng,
            &[
                How::Inner,
                How::Inner,
                How::Left,
                How::Right,
                How::Full,
                How::Semi,
                How::Anti,
            ],
        ),
        nulls_equal: rng.u8(0..4) == 0,
        cap: (takes_cap && rng.u8(0..4) == 0).then(|| rng.usize(1..4)),
        lateness: with_lateness.then(|| rng.i64(0..10)),
        pause_every: None,
        sides: [(); 2].map(|()| {
            let count = pick(rng, &[0, 3, 20, 20, 80, 80, 200]);
            rows(rng, count, keys, span, base)
        }),
    };
    if rng.u8(0..3) == 0 {
        case.add_criteria(rng);
    }
    case
}

/// A case of the window join under `optimal`.
pub fn optimal_case(rng: &mut Rng, with_lateness: bool) -> Case {
    let mut cases = std::iter::repeat_with(|| case(rng, with_lateness));
    loop {
        let mut case = cases.next().unwrap();
        if let Rule::Window {
            policy: policy @ Policy::ClosestFirst,
            ..
        } = &mut case.rule
        {
            *policy = Policy::Optimal;
            return case;
        }
    }
}

/// A case of the interval join in which one side or both have ends.
pub fn ranges_case(rng: &mut Rng, with_lateness: bool) -> Case {
    let mut case = std::iter::repeat_with(|| case(rng, with_lateness))
        .find(|case| matches!(case.rule, Rule::Interval { .. }))
        .unwrap();
    if rng.bool() {
        case.rule = Rule::Interval { lower: 0, upper: 0 };
    }
    case.add_ends(rng);
    case
}

/// A case of any join, with calendar lengths.
pub fn calendar_case(rng: &mut Rng, with_lateness: bool) -> Case {
    let mut case = match rng.u8(0..4) {
        0 => ranges_case(rng, with_lateness),
        _ => case(rng, with_lateness),
    };
    case.add_calendar(rng);
    case
}

/// A lower and an upper bound that are never the wrong way round, and of which one at least follows the calendar.
pub fn calendar_bounds(rng: &mut Rng) -> [Length; 2] {
    let units = [Length::Months, Length::Days, Length::BusinessDays];
    let (unit, other, fixed) = (
        pick(rng, &units),
        pick(rng, &units),
        Length::Seconds(pick(rng, &[0, 3600, 3 * DAY])),
    );
    let (start, count) = (pick(rng, &[-2, -1, 1]), rng.i64(1..4));
    match rng.u8(0..4) {
        0 => [unit(start), unit(start + count - 1)],
        1 => [unit(-count), other(1)],
        2 => [fixed.negated(), unit(count)],
        _ => [unit(-count), fixed],
    }
}

/// So many different lengths, each of which may follow the calendar if the case does.
pub fn lengths(rng: &mut Rng, case: &Case, count: usize, steps: Range<i64>) -> Vec<Length> {
    let mut lengths: Vec<Length> = Vec::new();
    while lengths.len() < count {
        let (count, few) = (rng.i64(steps.clone()), rng.i64(steps.clone()) % 4);
        let length = match (&case.calendar, rng.u8(0..4)) {
            (None, _) => Length::Seconds(count),
            (_, 0) => Length::Seconds(count * DAY / 2),
            _ if few == 0 => continue,
            (_, 1) => Length::Months(few.signum()),
            (_, 2) => Length::Days(few),
            _ => Length::BusinessDays(few),
        };
        if !lengths.contains(&length) {
            lengths.push(length);
        }
    }
    lengths
}

impl Case {
    /// A time moved by a length, which counts ticks unless the case follows a calendar.
    pub fn moved(&self, time: i128, length: Length) -> i128 {
        match (length, &self.calendar) {
            (Length::Seconds(ticks), _) => time + i128::from(ticks),
            (_, calendar) => (calendar.as_ref().unwrap().days.moved(time as i64, length)).into(),
        }
    }

    /// Mostly short ranges, among some that are long, open, reversed or of no length.
    pub fn add_ends(&mut self, rng: &mut Rng) {
        self.ends = Ends {
            sides: pick(
                rng,
                &[[true, true], [true, true], [true, false], [false, true]],
            ),
            are_included: rng.bool(),
        };
        let rarely = pick(rng, &[3, 10, 1000]);
        for row in self.sides.iter_mut().flatten() {
            let length = match rng.u32(0..rarely) {
                0 => pick(rng, &[None, Some(-1), Some(40), Some(300)]),
                _ => Some(rng.i64(0..6)),
            };
            row.until = row
                .t
                .zip(length)
                .map(|(t, length)| t.saturating_add(length));
        }
    }

    /// Spreads the rows over the days around the end of January, as seconds. Takes away the options that clash.
    pub fn add_calendar(&mut self, rng: &mut Rng) {
        const JANUARY_26: i64 = 1_769_385_600;
        let step = pick(rng, &[DAY / 4, DAY / 4, DAY, 25_000]);
        let base = self.sides.iter().flatten().filter_map(|row| row.t).min();
        let spread = |time: i64| JANUARY_26 + (time - base.unwrap_or(0)) * step;
        for row in self.sides.iter_mut().flatten() {
            (row.t, row.until) = (row.t.map(spread), row.t.and(row.until).map(spread));
        }
        (self.cap, self.lateness) = (None, self.lateness.map(|lateness| lateness * step));

        let mut calendar = Calendar {
            zone: chrono_tz::UTC,
            holidays: Vec::new(),
        };
        for _ in 0..pick(rng, &[0, 3, 12]) {
            calendar
                .holidays
                .push(calendar.local(JANUARY_26 + rng.i64(-5..25) * DAY).date());
        }
        let holidays = Vec::from_iter(calendar.holidays.iter().map(ToString::to_string)).join(",");
        let (mut bounds, months, offset) = (
            calendar_bounds(rng),
            rng.u32(1..4),
            pick(rng, &[0, 3 * DAY, -3600]),
        );
        let options = match &mut self.rule {
            Rule::Temporal { tolerance, .. } => {
                let length = pick(
                    rng,
                    &[
                        Length::Months(1),
                        Length::Days(2),
                        Length::BusinessDays(1),
                        Length::BusinessDays(3),
                    ],
                );
                (*tolerance, bounds) = (None, [length.negated(), length]);
                vec![("tolerance", length.to_string()), ("holidays", holidays)]
            }
            Rule::Tumbling { .. } => vec![
                ("size", format!("{months}mo")),
                ("offset", format!("{offset}s")),
            ],
            other => {
                if let Rule::Window { sequence, .. } = other {
                    *sequence = Sequence::Time;
                }
                vec![
                    ("lower", bounds[0].to_string()),
                    ("upper", bounds[1].to_string()),
                    ("holidays", holidays),
                ]
            }
        };
        let reach = |(place, row): (usize, &Row)| -> Option<(i128, i128)> {
            let (t, last) = (row.t?, self.last((0, place)));
            let (from, to) = match self.rule {
                Rule::Tumbling { .. } => {
                    let (start, end) = calendar.months_around(t, months, offset);
                    (start, end - 1)
                }
                _ => calendar.reach(
                    t,
                    if last == NEVER {
                        t + 9 * DAY
                    } else {
                        last as i64
                    },
                    bounds,
                    DAY,
                ),
            };
            Some((from.into(), if last == NEVER { NEVER } else { to.into() }))
        };
        let reaches = self.sides[0]
            .iter()
            .enumerate()
            .map(|row| reach(row).unwrap_or_default())
            .collect();
        self.calendar = Some(CalendarLengths {
            days: calendar,
            options,
            reaches,
        });
    }

    /// Adds the options for any ends and calendar lengths.
    pub fn with_ends_and_calendar(&self, mut options: JoinOptions) -> JoinOptions {
        for (option, _) in ["a_end", "b_end"]
            .into_iter()
            .zip(self.ends.sides)
            .filter(|(_, has_end)| *has_end)
        {
            options = options
                .set(option, ["until"])
                .end_inclusive(self.ends.are_included);
        }
        if let Some(calendar) = &self.calendar {
            options = options.time_unit(TimeUnit::Second);
            for (option, text) in &calendar.options {
                options = options.set(option, [text]);
            }
            if self.lateness.is_some() {
                options = options.max_jump("9999d");
            }
        }
        options
    }

    /// Takes away the options that clash with them.
    pub fn add_criteria(&mut self, rng: &mut Rng) {
        self.cap = None;
        self.criteria.one_in = Some(pick(rng, &[1, 2, 3, 10]));
        match &mut self.rule {
            Rule::Window {
                policy, sequence, ..
            } => {
                *sequence = Sequence::Time;
                let looks_ahead = matches!(policy, Policy::ClosestFirst | Policy::Optimal);
                self.criteria = Criteria {
                    one_in: self.criteria.one_in.filter(|_| rng.u8(0..4) > 0),
                    is_ranked: looks_ahead && rng.bool(),
                    counts: !matches!(self.how, How::Semi | How::Anti) && rng.bool(),
                    capacity: (looks_ahead && rng.bool())
                        .then(|| (rng.usize(0..2), pick(rng, &[2, 3, 12]))),
                };
            }
            Rule::Temporal {
                tolerance,
                valid_to,
                deleted,
                ..
            } => {
                tolerance.get_or_insert(20);
                (*valid_to, *deleted) = (false, false);
            }
            _ => {}
        }
    }

    /// On live input, looking ahead needs a tolerance.
    pub fn make_live(&mut self) {
        if let Rule::Temporal {
            direction: Direction::Forward | Direction::Nearest,
            tolerance,
            ..
        } = &mut self.rule
            && self.calendar.is_none()
        {
            tolerance.get_or_insert(5);
        }
    }

    pub fn options(&self) -> (JoinKind, JoinOptions) {
        let (kind, options) = self.plain_options();
        (kind, self.with_ends_and_calendar(options))
    }

    /// Those that do not depend on the kind of join.
    pub fn common_options(&self) -> JoinOptions {
        let mut options = JoinOptions::new()
            .key("key")
            .time("t")
            .how(self.how)
            .status("status")
            .nulls_equal(self.nulls_equal);
        options = self
            .cap
            .into_iter()
            .fold(options, JoinOptions::max_buffer_per_side);
        options = self
            .lateness
            .into_iter()
            .fold(options, JoinOptions::lateness);
        if let Some(one_in) = self.criteria.one_in {
            // `b` is a column as well as a side. The last term is true or NULL.
            options = options.condition(format!(
                "(a.arrival * 7 + b) % {one_in} = 0 AND (a.gone OR NOT a.gone)"
            ));
        }
        options
    }

    fn plain_options(&self) -> (JoinKind, JoinOptions) {
        let mut options = self.common_options();
        if self.criteria.is_ranked {
            options = options.rank("nullif((a - b.arrival) % 3, 1)");
        }
        options = match self.criteria.capacity {
            Some((0, partners)) => options.a_capacity(partners),
            Some((_, partners)) => options.b_capacity(partners),
            None => options,
        };
        if self.criteria.counts {
            options = options.candidates("n");
        }
        match self.rule {
            Rule::Window {
                lower,
                upper,
                policy,
                sequence,
            } => {
                options = options.lower(lower).upper(upper).policy(policy);
                (
                    JoinKind::Window,
                    match sequence {
                        Sequence::Time => options,
                        Sequence::Stream => options.order(Order::Stream),
                        Sequence::Arrival => options.arrival("arrival"),
                    },
                )
            }
            Rule::Interval { lower, upper } => {
                (JoinKind::Interval, options.lower(lower).upper(upper))
            }
            Rule::Tumbling { size, offset } => {
                (JoinKind::Tumbling, options.size(size).offset(offset))
            }
            Rule::Temporal {
                direction,
                strict,
                tolerance,
                valid_to,
                deleted,
            } => {
                options = if deleted {
                    options.deleted("gone")
                } else {
                    options
                };
                options = tolerance.into_iter().fold(
                    options.direction(direction).strict(strict),
                    JoinOptions::tolerance,
                );
                (
                    JoinKind::Temporal,
                    if valid_to {
                        options.valid_to("until")
                    } else {
                        options
                    },
                )
            }
        }
    }
}
