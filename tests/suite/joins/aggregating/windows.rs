//! The aggregating join with several windows, a prevailing row or a condition, against a model of each function.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::DataFrame;
use datafusion_timejoin::{How, JoinOptions, TimeJoinExec, TimeJoinExt, TimeUnit};
use fastrand::Rng;

use crate::process::Folder;
use crate::support::model::{Case, Criteria, Ends, NEVER};
use crate::support::model_calendar::{DAY, Length};
use crate::support::random::{lengths, pick, ranges_case, rows};
use crate::support::tables::{
    any_inputs, assert_aggregated, batches, lines, physical_plan, session, sorted, text,
};

#[derive(Clone)]
pub struct Questions {
    /// Its rule is not used.
    pub case: Case,
    lengths: Vec<Length>,
    /// The bound that the windows share.
    edge: Length,
    looks_back: bool,
    prevailing: bool,
    items: Vec<Item>,
}

/// The rows of B that one row of A sees, in their order.
struct Window<'a> {
    case: &'a Case,
    a: usize,
    rows: Vec<usize>,
    start: i128,
    end: i128,
}

/// Most items read this, which has ties and NULLs.
const X: &str = "nullif(b * 7 % 11, 3)";

fn x(b: usize) -> Option<i64> {
    Some(b as i64 * 7 % 11).filter(|own| *own != 3)
}

/// A float as an item shows it once it has been through `whole(…)`.
fn whole(value: Option<f64>) -> String {
    text(value.map(|own| (own * 1000.0 + 0.123).floor() as i64))
}

impl Window<'_> {
    fn values(&self) -> Vec<i64> {
        self.rows.iter().filter_map(|b| x(*b)).collect()
    }

    fn with_values(&self) -> impl DoubleEndedIterator<Item = (usize, i64)> {
        self.rows.iter().filter_map(|b| Some((*b, x(*b)?)))
    }

    /// The sums of the squares and of the products of the distances from the means, of `X` and `b`.
    fn spreads(&self) -> [f64; 3] {
        let pairs = Vec::from_iter(self.with_values().map(|(b, x)| (x as f64, b as f64)));
        let mean =
            |of: fn(&(f64, f64)) -> f64| pairs.iter().map(of).sum::<f64>() / pairs.len() as f64;
        let (of_x, of_b) = (mean(|own| own.0), mean(|own| own.1));
        let sum =
            |of: fn(f64, f64) -> f64| pairs.iter().map(|own| of(own.0 - of_x, own.1 - of_b)).sum();
        [sum(|x, _| x * x), sum(|_, b| b * b), sum(|x, b| x * b)]
    }

    fn time_weighted(&self) -> Option<f64> {
        let since = |b: usize| self.start.max(self.case.sides[1][b].t.unwrap().into());
        let held = Vec::from_iter(self.with_values().map(|(b, x)| (since(b), x as f64)));
        let (first, last) = (held.first()?.0, held.last()?.1);
        if self.end <= first || self.end >= NEVER / 2 {
            return Some(last);
        }
        let untils = held.iter().skip(1).map(|own| own.0).chain([self.end]);
        let areas = held
            .iter()
            .zip(untils)
            .map(|(own, until)| own.1 * (until - own.0) as f64);
        Some(areas.sum::<f64>() / (self.end - first) as f64)
    }
}

type Item = (&'static str, fn(&Window) -> String);

const ITEMS: [Item; 20] = [
    ("count(*)", |own| own.rows.len().to_string()),
    ("sum(X)", |own| {
        text(own.values().into_iter().reduce(|sum, x| sum + x))
    }),
    ("first_value(X)", |own| {
        text(own.rows.first().and_then(|b| x(*b)))
    }),
    ("max_by(b, X)", |own| {
        text(
            own.with_values()
                .rev()
                .max_by_key(|row| row.1)
                .map(|row| row.0),
        )
    }),
    ("min_by(b::text, X * 0.5) FILTER (WHERE b % 4 > 0)", |own| {
        let kept = own.with_values().filter(|row| row.0 % 4 > 0);
        text(kept.min_by_key(|row| row.1).map(|row| row.0))
    }),
    ("max_by(nullif(b % 2, 0), X::text)", |own| {
        let best = own.with_values().rev().max_by_key(|row| row.1.to_string());
        text(best.map(|row| row.0 % 2).filter(|odd| *odd != 0))
    }),
    ("last_n(X, 3)", |own| {
        let last = own.rows[own.rows.len().saturating_sub(3)..].iter();
        let last = Vec::from_iter(last.map(|b| x(*b).map_or(String::new(), |x| x.to_string())));
        text((!last.is_empty()).then(|| format!("[{}]", last.join(", "))))
    }),
    ("last_n(b::text, 2) FILTER (WHERE b % 3 = 0)[1]", |own| {
        text(own.rows.iter().rev().filter(|b| *b % 3 == 0).take(2).last())
    }),
    ("whole(time_weighted_avg(X))", |own| {
        whole(own.time_weighted())
    }),
    ("bool_and(X > 1)", |own| {
        text(own.values().into_iter().map(|x| x > 1).min())
    }),
    ("bool_or(X = 4)", |own| {
        text(own.values().into_iter().map(|x| x == 4).max())
    }),
    ("whole(covar_samp(X, b))", |own| {
        let rows = own.values().len();
        whole((rows > 1).then(|| own.spreads()[2] / (rows - 1) as f64))
    }),
    ("whole(corr(X, b))", |own| {
        let [of_x, of_b, both] = own.spreads();
        whole((of_x > 1e-9).then(|| both / (of_x * of_b).sqrt()))
    }),
    ("count(DISTINCT X)", |own| {
        BTreeSet::from_iter(own.values()).len().to_string()
    }),
    ("count(DISTINCT X::text) FILTER (WHERE b % 2 = 0)", |own| {
        let kept = own.with_values().filter(|row| row.0 % 2 == 0);
        BTreeSet::from_iter(kept.map(|row| row.1)).len().to_string()
    }),
    ("whole(median(X))", |own| {
        let all = sorted(own.values());
        whole(
            all.get(all.len() / 2)
                .map(|upper| (upper + all[(all.len() - 1) / 2]) as f64 / 2.0),
        )
    }),
    ("string_agg(b::text, ',')", |own| {
        text(
            own.rows
                .iter()
                .map(usize::to_string)
                .reduce(|all, b| all + "," + &b),
        )
    }),
    ("a.arrival - count(X)", |own| {
        (own.case.sides[0][own.a].arrival - own.values().len() as i64).to_string()
    }),
    ("sum(X + a)", |own| {
        text(
            own.values()
                .into_iter()
                .map(|x| x + own.a as i64)
                .reduce(|sum, x| sum + x),
        )
    }),
    ("count(DISTINCT X) FILTER (WHERE b > a.a)", |own| {
        let kept = own.with_values().filter(|row| row.0 > own.a);
        BTreeSet::from_iter(kept.map(|row| row.1)).len().to_string()
    }),
];

impl Questions {
    pub fn random(rng: &mut Rng, with_lateness: bool) -> Self {
        let mut case = Case {
            how: pick(rng, &[How::Left, How::Inner]),
            cap: None,
            criteria: Criteria::default(),
            ..ranges_case(rng, with_lateness)
        };
        // These have keys enough to be forgotten and numbered again.
        if rng.u8(0..20) == 0 {
            case.sides = [400, 900].map(|count| rows(rng, count, 300, 500, 0));
            case.add_ends(rng);
        }
        case.ends = pick(rng, &[case.ends, Ends::default(), Ends::default()]);
        if rng.u8(0..3) == 0 {
            case.add_calendar(rng);
            case.calendar.as_mut().unwrap().options.drain(..2);
        }
        case.criteria.one_in = pick(rng, &[None, None, None, Some(2)]);
        let count = rng.usize(1..5);
        Self {
            lengths: lengths(rng, &case, count, 2..40),
            edge: Length::Seconds(rng.i64(-2..3)),
            looks_back: rng.bool(),
            prevailing: rng.bool()
                && case.criteria.one_in.is_none()
                && case.ends.sides == [false; 2],
            items: Vec::from_iter((0..rng.usize(1..5)).map(|_| pick(rng, &ITEMS))),
            case,
        }
    }

    fn options(&self) -> JoinOptions {
        self.without_windows()
            .windows(self.lengths.iter().map(Length::to_string))
    }

    fn without_windows(&self) -> JoinOptions {
        let mut options = self
            .case
            .with_ends_and_calendar(self.case.common_options())
            .time_unit(TimeUnit::Second)
            .prevailing(self.prevailing)
            .set(
                if self.looks_back { "upper" } else { "lower" },
                [self.edge.to_string()],
            );
        for (place, (item, _)) in self.items.iter().enumerate() {
            let item = match item.strip_prefix("whole") {
                Some(float) => format!("floor({float} * 1000 + 0.123)::bigint"),
                None => (*item).to_owned(),
            };
            options = options.aggregates(format!("{} item{place}", item.replace('X', X)));
        }
        options
    }

    fn window(&self, a: usize, length: Length, rows_of_b: &[usize]) -> Window<'_> {
        let (case, t) = (&self.case, self.case.sides[0][a].t.unwrap());
        let bounds = match self.looks_back {
            true => [length.negated(), self.edge],
            false => [self.edge, length],
        };
        let last = case.last((0, a));
        let (start, end) = match &case.calendar {
            Some(calendar) => {
                let (start, end) =
                    calendar
                        .days
                        .reach(t, last.min((t + 400 * DAY).into()) as i64, bounds, DAY);
                (start.into(), if last == NEVER { NEVER } else { end.into() })
            }
            None => (case.moved(t.into(), bounds[0]), case.moved(last, bounds[1])),
        };
        let time = |b: usize| i128::from(case.sides[1][b].t.unwrap());
        let of_key = rows_of_b
            .iter()
            .copied()
            .filter(|b| case.key((1, *b)) == case.key((0, a)));
        let in_force = of_key
            .clone()
            .rfind(|b| self.prevailing && time(*b) <= start);
        let is_inside = |b: &usize| {
            Some(*b) == in_force
                || (time(*b) <= end && start <= case.last((1, *b)) && case.passes((0, a), (1, *b)))
        };
        let stop = case
            .end((0, a))
            .map(|end| end + i128::from(case.ends.sides[0] && case.ends.are_included));
        Window {
            case,
            a,
            rows: of_key.filter(is_inside).collect(),
            start,
            end: end + stop.map_or(0, |stop| stop - last),
        }
    }

    fn join(&self, [a, b]: [DataFrame; 2]) -> DataFrame {
        let mut shown = vec!["a".to_owned(), "status".to_owned()];
        for item in 0..self.items.len() {
            shown.extend(
                self.lengths
                    .iter()
                    .map(|length| format!("item{item}_{length}")),
            );
        }
        let join = a.aggregate_join(b, self.options()).unwrap();
        join.select_columns(&Vec::from_iter(shown.iter().map(String::as_str)))
            .unwrap()
    }

    /// Returns the rows in the order of the output.
    pub async fn check(&self, inputs: [DataFrame; 2]) -> Vec<String> {
        let (case, [usable, rows_of_b]) = (&self.case, [0, 1].map(|side| self.case.usable(side)));
        let windows_of = |a: usize| {
            let window = |length: &Length| match usable.contains(&a) {
                true => self.window(a, *length, &rows_of_b),
                false => Window {
                    case,
                    a,
                    rows: Vec::new(),
                    start: 0,
                    end: 0,
                },
            };
            Vec::from_iter(self.lengths.iter().map(window))
        };
        let windows = Vec::from_iter((0..case.sides[0].len()).map(windows_of));
        let pairs = windows
            .iter()
            .flatten()
            .flat_map(|own| own.rows.iter().map(|b| (own.a, *b)));
        let expected = case.with_pairs(Vec::from_iter(BTreeSet::from_iter(pairs)));

        let line = |(a, status): (usize, &&str)| {
            let values = self
                .items
                .iter()
                .flat_map(|(_, value)| windows[a].iter().map(value));
            (case.how == How::Left || *status == "matched")
                .then(|| format!("{a} {status} {}", Vec::from_iter(values).join(" ")))
        };
        let wanted = expected.statuses[0]
            .iter()
            .enumerate()
            .filter_map(line)
            .collect();
        assert_aggregated(
            self.join(inputs),
            wanted,
            &expected,
            &self.options().to_string(),
        )
        .await
    }
}

#[tokio::test]
async fn each_window_equals_the_model_in_an_order_that_only_the_data_decides() {
    for seed in 0..250 {
        let rng = &mut Rng::with_seed(seed);
        let questions = Questions::random(rng, seed % 4 == 0);
        let rows = questions
            .check(any_inputs(batches(&questions.case), rng, "single").await)
            .await;
        let partitioning = pick(rng, &["single", "partitioned"]);
        let again = questions
            .check(any_inputs(batches(&questions.case), rng, partitioning).await)
            .await;
        assert!(
            rows == again || partitioning == "partitioned",
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn one_call_with_several_windows_equals_one_call_for_each() {
    for seed in 1000..1060 {
        let rng = &mut Rng::with_seed(seed);
        let mut all = Questions::random(rng, seed % 4 == 0);
        all.case.how = How::Left;
        let [a, b] = any_inputs(batches(&all.case), rng, "single").await;
        let values = async |join: DataFrame, endings: &str| {
            let items = (0..all.items.len()).map(|item| format!("item{item}{endings}"));
            let shown = Vec::from_iter(items.chain(["a".to_owned()]));
            let join = join.select_columns(&Vec::from_iter(shown.iter().map(String::as_str)));
            sorted(lines(&join.unwrap().collect().await.unwrap()))
        };
        for length in &all.lengths {
            let alone = match all.looks_back {
                true => all.without_windows().lower(length.negated().to_string()),
                false => all.without_windows().upper(length.to_string()),
            };
            assert_eq!(
                values(all.join([a.clone(), b.clone()]), &format!("_{length}")).await,
                values(a.clone().aggregate_join(b.clone(), alone).unwrap(), "").await,
                "seed {seed}: {length} of {}",
                all.options()
            );
        }
    }
}

#[tokio::test]
async fn several_windows_hold_just_the_rows_of_the_widest() {
    let ctx = session(100, 1);
    let mut peaks = Vec::new();
    for windows in ["5000", "[5000, 4000, 3000, 10]"] {
        let rows = "(SELECT value AS t FROM range(20000))";
        let options = format!(
            "time => 't', sorted => true, windows => {windows}, aggregates => 'max(t) top'"
        );
        let plan = physical_plan(
            &ctx,
            &format!("SELECT * FROM aggregate_join({rows}, {rows}, {options})"),
        )
        .await;
        collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap();
        let metrics = TimeJoinExec::find(&plan).unwrap().metrics().unwrap();
        peaks.push(metrics.sum_by_name("peak_waiting_rows").unwrap().as_usize());
    }
    assert!(
        peaks.iter().all(|peak| (5000..5500).contains(peak)),
        "{peaks:?}"
    );
}

#[test]
fn a_saved_mean_over_time_goes_on_when_times_and_values_get_finer() {
    let b = "t,v\n2026-01-01 00:00:00,1\n2026-01-01 00:00:10,3\n2026-01-01 00:00:11,5\n2026-01-01 00:00:13,3\n";
    let folder = Folder::new(&[
        ("a.csv", "t\n2026-01-01 00:00:12\n2026-01-01 00:00:13\n"),
        ("b.csv", b),
    ]);
    let items = "time_weighted_avg(v) mean, median(v) middle, max_by(t, v) peak, last_n(v, 3)[1]::int third";
    let job = format!(
        "aggregate a.csv b.csv --time t --sorted --upper 0 --aggregates '{items}' --checkpoint state"
    );
    assert_eq!(
        folder.run(&job).rows(),
        ["2026-01-01T00:00:12,1.5,3.0,2026-01-01T00:00:11,1"]
    );

    folder.append("a.csv", "2026-01-01 00:00:16\n");
    folder.append("b.csv", "2026-01-01 00:00:15.5,2.5\n");
    let rows = folder.run(&format!("{job} --finish")).rows();
    assert_eq!(
        rows[1],
        "2026-01-01T00:00:16,1.984375,3.0,2026-01-01T00:00:11,5"
    );
}
