//! Seeded cases with few keys and short spans, so that ties and boundaries are the usual thing.

use datafusion_timejoin::{Direction, How, JoinKind, JoinOptions, Order, Policy};
use fastrand::Rng;

use super::model::{Case, Criteria, Row, Rule, Sequence};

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

impl Case {
    /// Takes away the options that clash with them.
    pub fn add_criteria(&mut self, rng: &mut Rng) {
        self.cap = None;
        self.criteria.one_in = Some(pick(rng, &[1, 2, 3, 10]));
        match &mut self.rule {
            Rule::Window {
                policy, sequence, ..
            } => {
                *sequence = Sequence::Time;
                self.criteria = Criteria {
                    one_in: self.criteria.one_in.filter(|_| rng.u8(0..4) > 0),
                    is_ranked: *policy == Policy::ClosestFirst && rng.bool(),
                    counts: !matches!(self.how, How::Semi | How::Anti) && rng.bool(),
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
        {
            tolerance.get_or_insert(5);
        }
    }

    pub fn options(&self) -> (JoinKind, JoinOptions) {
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
        if self.criteria.is_ranked {
            options = options.rank("nullif((a - b.arrival) % 3, 1)");
        }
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
