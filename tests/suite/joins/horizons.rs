//! The temporal join with `horizons` and `interpolate`, against a model that tries every version.

use std::collections::HashSet;

use datafusion::logical_expr::{col, ident, lit};
use datafusion::prelude::DataFrame;
use datafusion_timejoin::{Direction, How, JoinOptions, TimeJoinExt, TimeUnit};
use fastrand::Rng;

use crate::process::Folder;
use crate::support::model::{Case, Criteria, Rule};
use crate::support::model_calendar::Length;
use crate::support::random::{case, lengths, pick, rows};
use crate::support::tables::{any_inputs, assert_aggregated, batches, lines, sorted};

pub struct Lookups {
    pub case: Case,
    horizons: Vec<Length>,
    /// That of the rule, or of the calendar.
    tolerance: Option<Length>,
    /// B's column `arrival`.
    interpolates: bool,
}

impl Lookups {
    pub fn random(rng: &mut Rng, is_live: bool) -> Self {
        let mut cases = std::iter::repeat_with(|| case(rng, is_live));
        let mut case = cases
            .find(|own| matches!(own.rule, Rule::Temporal { .. }))
            .unwrap();
        // These have versions enough to be dropped while the join runs.
        if rng.u8(0..25) == 0 {
            let keys = pick(rng, &[3, 300]);
            case.sides = [600, 3000].map(|count| rows(rng, count, keys, 3000, 0));
        }
        let (interpolates, count) = pick(
            rng,
            &[
                (true, 0),
                (true, 2),
                (false, 1),
                (false, 3),
                (false, 5),
                (false, 20),
            ],
        );
        if count > 0 {
            case.how = pick(rng, &[How::Inner, How::Left]);
        }
        if interpolates {
            case.criteria = Criteria::default();
            case.rule = Rule::Temporal {
                direction: Direction::Backward,
                strict: false,
                tolerance: Some(pick(rng, &[0, 3, 20])).filter(|_| is_live || rng.bool()),
                valid_to: false,
                deleted: false,
            };
        }
        if is_live {
            case.make_live();
        }
        if rng.u8(0..4) == 0 {
            case.add_calendar(rng);
        }
        let tolerance = match (case.rule, &case.calendar) {
            (Rule::Temporal { tolerance, .. }, None) => tolerance.map(Length::Seconds),
            _ => Some(lengths(rng, &case, 1, 1..8)[0]),
        };
        Self {
            horizons: lengths(rng, &case, count, -12..13),
            case,
            tolerance,
            interpolates,
        }
    }

    fn options(&self, horizons: &[Length]) -> JoinOptions {
        let mut options = self.case.options().1.time_unit(TimeUnit::Second);
        if !matches!(self.case.how, How::Semi | How::Anti) {
            options = options.gap("gap");
        }
        if !horizons.is_empty() {
            options = options.horizons(horizons.iter().map(Length::to_string));
        }
        if self.interpolates {
            options = options.interpolate("arrival");
        }
        (self.tolerance.iter().map(Length::to_string)).fold(options, JoinOptions::tolerance)
    }

    /// The version that a row takes at a time, and the value there.
    fn version(&self, a: usize, time: i128, rows_of_b: &[usize]) -> Option<(usize, f64)> {
        let (
            case,
            Rule::Temporal {
                direction,
                strict,
                valid_to,
                deleted,
                ..
            },
        ) = (&self.case, self.case.rule)
        else {
            unreachable!()
        };
        let t = |b: usize| i128::from(case.sides[1][b].t.unwrap());
        let reach = self
            .tolerance
            .map(|own| case.moved(time, own.negated())..=case.moved(time, own));
        let versions = rows_of_b.iter().copied().filter(|b| {
            case.key((1, *b)) == case.key((0, a))
                && case.passes((0, a), (1, *b))
                && !(strict && t(*b) == time)
                && reach.as_ref().is_none_or(|own| own.contains(&t(*b)))
        });
        let behind = versions.clone().rfind(|b| t(*b) <= time);
        let ahead = versions.clone().find(|b| t(*b) >= time);
        let b = match direction {
            Direction::Backward => behind?,
            Direction::Forward => ahead?,
            _ => behind
                .into_iter()
                .chain(ahead)
                .min_by_key(|b| t(*b).abs_diff(time))?,
        };
        let version = case.sides[1][b];
        let has_ended = valid_to && version.until.is_some_and(|until| time >= until.into());
        if has_ended || (deleted && version.gone() == Some(true)) {
            return None;
        }
        let mut value = version.arrival as f64;
        if self.interpolates && t(b) < time {
            let rise = case.sides[1][ahead?].arrival as f64 - value;
            value += (time - t(b)) as f64 / (t(ahead?) - t(b)) as f64 * rise;
        }
        Some((b, value))
    }

    fn join(&self, [a, b]: [DataFrame; 2], horizons: &[Length]) -> DataFrame {
        let mut shown = vec![col("a"), col("status")];
        if !matches!(self.case.how, How::Semi | How::Anti) {
            shown.extend([col("b"), col("gap"), ident("arrivalB")]);
        }
        shown.extend(horizons.first().map(|_| col("horizon")));
        a.temporal_join(b, self.options(horizons))
            .unwrap()
            .select(shown)
            .unwrap()
    }

    /// Returns the rows in the order of the output.
    pub async fn check(&self, inputs: [DataFrame; 2]) -> Vec<String> {
        let (case, [usable, rows_of_b]) = (&self.case, [0, 1].map(|side| self.case.usable(side)));
        let is_typed = self
            .horizons
            .iter()
            .any(|own| !matches!(own, Length::Seconds(_)));
        let mut horizons = Vec::from_iter(self.horizons.iter().map(|own| match own {
            Length::Seconds(count) if !is_typed => (*own, format!(" {count}")),
            _ => (*own, format!(" {own}")),
        }));
        horizons.resize(horizons.len().max(1), (Length::Seconds(0), String::new()));

        let mut asked = Vec::new();
        for (a, row) in case.sides[0].iter().enumerate() {
            for (horizon, shown) in &horizons {
                let time = row
                    .t
                    .filter(|_| usable.contains(&a))
                    .map(|t| case.moved(t.into(), *horizon));
                asked.push((
                    a,
                    shown,
                    time.and_then(|time| Some((time, self.version(a, time, &rows_of_b)?))),
                ));
            }
        }
        let pairs = asked
            .iter()
            .filter_map(|(a, _, found)| Some((*a, found.as_ref()?.1.0)));
        let expected = case.with_pairs(pairs.collect());

        let shown = |value: f64| match self.interpolates {
            true => format!("{value:?}"),
            false => value.to_string(),
        };
        let mut wanted = Vec::new();
        for (a, horizon, found) in asked {
            let status = expected.statuses[0][a];
            wanted.push(match (case.how, found) {
                (How::Semi, Some(_)) | (How::Anti, None) => format!("{a} {status}"),
                (How::Semi | How::Anti, _) | (How::Inner | How::Right, None) => continue,
                (_, None) => format!("{a} {status} NULL NULL NULL{horizon}"),
                (_, Some((time, (b, value)))) => {
                    let gap = i128::from(case.sides[1][b].t.unwrap()) - time;
                    format!("{a} {status} {b} {gap} {}{horizon}", shown(value))
                }
            });
        }
        for (b, status) in expected.statuses[1].iter().enumerate() {
            if matches!(case.how, How::Right | How::Full) && *status != "matched" {
                wanted.push(format!(
                    "NULL {status} {b} NULL {}",
                    shown(case.sides[1][b].arrival as f64)
                ));
            }
        }
        let about = self.options(&self.horizons).to_string();
        assert_aggregated(self.join(inputs, &self.horizons), wanted, &expected, &about).await
    }
}

#[tokio::test]
async fn each_horizon_equals_the_model_in_an_order_that_only_the_data_decides() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let lookups = Lookups::random(rng, seed % 4 == 0);
        let rows = lookups
            .check(any_inputs(batches(&lookups.case), rng, "single").await)
            .await;
        let partitioning = pick(rng, &["single", "partitioned"]);
        let again = lookups
            .check(any_inputs(batches(&lookups.case), rng, partitioning).await)
            .await;
        assert!(
            rows == again || partitioning == "partitioned",
            "seed {seed}: {}",
            lookups.options(&lookups.horizons)
        );
    }
}

/// Each single call is a plain temporal join of the moved rows, which another rule answers.
#[tokio::test]
async fn one_call_with_several_horizons_equals_one_call_for_each() {
    let mut directions = HashSet::new();
    for seed in 1000..1150 {
        let rng = &mut Rng::with_seed(seed);
        let all = Lookups::random(rng, false);
        let mut times = all.case.sides[0].iter().filter_map(|row| row.t);
        if all.case.calendar.is_some() || times.any(|t| t.unsigned_abs() > 1 << 60) {
            continue;
        }
        let [a, b] = any_inputs(batches(&all.case), rng, "single").await;
        let rows = async |join: DataFrame| {
            let join = join.drop_columns(&["status", "horizon"]).unwrap();
            sorted(lines(&join.collect().await.unwrap()))
        };
        for horizon in &all.horizons {
            let Length::Seconds(count) = *horizon else {
                unreachable!()
            };
            let together = all.join([a.clone(), b.clone()], &all.horizons);
            let moved = a.clone().with_column("t", col("t") + lit(count)).unwrap();
            assert_eq!(
                rows(together.filter(col("horizon").eq(lit(count))).unwrap()).await,
                rows(all.join([moved, b.clone()], &[])).await,
                "seed {seed}: {horizon}"
            );
            if let Rule::Temporal { direction, .. } = all.case.rule {
                directions.insert(direction.to_string());
            }
        }
    }
    assert_eq!(directions.len(), 3);
}

#[test]
fn the_command_takes_lists_with_commas_and_hands_a_late_row_over_once() {
    let b = "t,x,y,note\n0,0,10,9\n10,20,0,pending\n";
    let folder = Folder::new(&[("a.csv", "t\n5\n1\n"), ("b.csv", b)]);
    let join = "temporal a.csv b.csv --time t";
    let flags =
        "--horizons -1,2 --interpolate x,y --lateness 0 --late late.csv --how left --status s";
    let rows = [
        "5,0,8.0,6.0,9,-1,matched",
        "5,0,14.0,3.0,9,2,matched",
        "1,,,,,-1,late",
        "1,,,,,2,late",
    ];
    assert_eq!(
        sorted(folder.run(&format!("{join} {flags}")).rows()),
        sorted(rows.to_vec())
    );
    assert_eq!(folder.sorted_rows("late.csv"), "A,late,1,,,");

    let odd = ["line 3", "'pending'", "--null"];
    folder
        .run(&format!("{join} --interpolate note"))
        .fails(2, &odd);
    let by_text = "aggregate a.csv b.csv --time t --upper 0 --aggregates 'max_by(x, note)'";
    folder.run(by_text).fails(2, &odd);
}
