//! `optimal`, capacities, and the hint at a better policy. The model's other tests cover `closest_first` under a capacity.

use datafusion::prelude::DataFrame;
use datafusion_timejoin::{How, Policy, TimeJoinExt};
use fastrand::Rng;

use super::live::live_inputs;
use crate::process::{FLIGHTS, Folder};
use crate::support::model::{Case, Output, Rule};
use crate::support::random::{optimal_case, pick, rows};
use crate::support::tables::{any_inputs, assert_counts, batches, in_memory, run, session, sorted};

async fn best_pairs(case: &Case, rng: &mut Rng) -> Vec<(usize, usize)> {
    let ([a, b], (kind, options)) = (
        any_inputs(batches(case), rng, "single").await,
        case.options(),
    );
    let (rows, _) = run(a.time_join(b, kind, options.how(How::Inner)).unwrap()).await;
    Vec::from_iter(rows.into_iter().filter_map(|(a, b, _)| a.zip(b)))
}

/// Returns the rows in their order.
async fn check(case: &Case, [a, b]: [DataFrame; 2], pairs: &[(usize, usize)]) -> Vec<Output> {
    let ((kind, options), expected) = (case.options(), case.with_pairs(pairs.to_vec()));
    let about = options.to_string();
    let (rows, counts) = run(a.time_join(b, kind, options).unwrap()).await;
    assert_eq!(sorted(rows.clone()), expected.rows(case.how), "{about}");
    assert_counts(counts, &expected, &about);
    rows
}

#[tokio::test]
async fn no_set_of_candidates_is_better_on_small_inputs() {
    let mut choices = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = optimal_case(rng, false);
        let span = pick(rng, &[3, 10, 20]);
        case.sides = [5, 6].map(|count| rows(rng, count, 1, span, 0));
        if seed % 2 == 0 {
            case.add_criteria(rng);
        }
        let pairs = best_pairs(&case, rng).await;
        assert!(case.is_best_of_all(&pairs), "seed {seed}");
        assert!(case.cannot_be_improved(&pairs), "seed {seed}");
        if let [_, fewer @ ..] = &pairs[..] {
            assert!(!case.is_best_of_all(fewer) && !case.cannot_be_improved(fewer));
            choices += 1;
        }
    }
    assert!(choices > 300);
}

#[tokio::test]
async fn the_same_best_matching_comes_in_any_batches_in_partitions_and_live() {
    for seed in 1000..1200 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = optimal_case(rng, seed % 2 == 0);
        match seed % 8 {
            0 | 1 => case.add_criteria(rng),
            2 => case.add_calendar(rng),
            _ => {}
        }
        let pairs = best_pairs(&case, rng).await;
        assert!(case.cannot_be_improved(&pairs), "seed {seed}");

        let mut outputs = Vec::new();
        for partitioning in ["single", "single", "partitioned"] {
            outputs.push(
                check(
                    &case,
                    any_inputs(batches(&case), rng, partitioning).await,
                    &pairs,
                )
                .await,
            );
        }
        assert_eq!(outputs[0], outputs[1], "seed {seed}");
        if case.lateness.is_some() {
            check(&case, live_inputs(&case, rng).await, &pairs).await;
        }
    }
}

#[tokio::test]
async fn a_few_rows_with_many_partners_each_get_the_best_ones() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = optimal_case(rng, false);
        case.add_criteria(rng);
        let side = rng.usize(..2);
        case.criteria.capacity = Some((side, pick(rng, &[33, 50, 1000])));
        case.sides = [0, 1].map(|own| rows(rng, if own == side { 5 } else { 300 }, 1, 12, 0));
        assert!(
            case.cannot_be_improved(&best_pairs(&case, rng).await),
            "seed {seed}"
        );

        if let Rule::Window { policy, .. } = &mut case.rule {
            *policy = Policy::ClosestFirst;
        }
        assert_eq!(
            sorted(best_pairs(&case, rng).await),
            sorted(case.expected().pairs),
            "seed {seed}"
        );
    }
}

/// Groups this long are matched over several calls, and lines are cut many times.
#[test]
fn times_alone_and_a_condition_that_is_always_true_give_equally_good_matchings() {
    let (folder, rng) = (Folder::new(&[]), &mut Rng::with_seed(1));
    for (name, count) in [("a.csv", 9000), ("b.csv", 9300)] {
        let times = (0..count).map(|_| format!("{}\n", rng.u32(..90_000)));
        folder.write(name, format!("t\n{}", String::from_iter(times)));
    }
    for bounds in ["within => 150", "lower => 40, upper => 300"] {
        let total = |more: &str| {
            let join =
                format!("window_join(a, b, time => 't', policy => 'optimal', {bounds}{more})");
            let query = format!("SELECT count(*), sum(abs(tB - tA)) FROM {join}");
            folder
                .run(&format!("sql --table a=a.csv --table b=b.csv \"{query}\""))
                .rows()
        };
        assert_eq!(total(""), total(", condition => 'true'"));
    }
}

/// Each row of A can have either row of B. The nearer pairs are 0 with 0, and 1 with 1.
fn takes_the_nearer_pairs(ranks: [&str; 4], flags: &str) -> bool {
    let [near_0, near_1, far_0, far_1] = ranks;
    let a = format!("t,near,far\n0,{near_0},{far_0}\n1,{near_1},{far_1}\n");
    let folder = Folder::new(&[("a.csv", &a), ("b.csv", "t\n0\n1\n")]);
    let rank = "CASE WHEN a.t = b.t THEN near ELSE far END";
    let join =
        format!("window a.csv b.csv --time t --within 1 --policy optimal --rank '{rank}' {flags}");
    let rows = folder.run(&join).rows();
    assert_eq!(rows.len(), 2);
    rows[0].ends_with('0')
}

#[test]
fn ranks_add_up_exactly_whatever_their_type() {
    for flags in ["", "--floats"] {
        assert!(takes_the_nearer_pairs(["0.1", "0.2", "0.3", "0.0"], flags));
        assert!(!takes_the_nearer_pairs(
            ["0.1", "0.2", "0.299999999", "0.0"],
            flags
        ));
        assert!(!takes_the_nearer_pairs(["", "-9.5", "7.5", "8.5"], flags));
        assert!(!takes_the_nearer_pairs(["", "2.5", "", "1.5"], flags));
    }
    let floats = "--a-schema 'near DOUBLE, far DOUBLE'";
    assert!(!takes_the_nearer_pairs(
        ["1e300", "2e-300", "1e300", "1e-300"],
        floats
    ));
    assert!(!takes_the_nearer_pairs(["1e30", "2", "1e30", "1"], floats));
    assert!(!takes_the_nearer_pairs(
        ["inf", "0", "1e308", "1e308"],
        floats
    ));
    assert!(!takes_the_nearer_pairs(["NaN", "0", "inf", "inf"], floats));
    assert!(!takes_the_nearer_pairs(
        ["-1e308", "0", "-inf", "5"],
        floats
    ));
    let most = i64::MAX.to_string();
    assert!(!takes_the_nearer_pairs(
        [&most, &most, &most, &(i64::MAX - 1).to_string()],
        "--a-schema 'near BIGINT, far BIGINT'"
    ));
}

#[test]
fn a_rank_may_be_a_duration_and_must_not_be_text() {
    let folder = Folder::new(&[]);
    let join = format!("window {FLIGHTS} --within 15m --policy optimal");
    let pairs = |flags: &str| folder.run(&format!("{join} {flags}")).rows().len();
    assert_eq!(pairs("--rank 'b.scheduled - a.scheduled'"), pairs(""));
    for rank in ["a.dest", "a.dest = b.dest", "a.scheduled"] {
        folder
            .run(&format!("{join} --rank '{rank}'"))
            .fails(2, &["--rank", "must be numbers", "CASE"]);
    }
}

#[test]
fn options_that_do_not_go_with_a_policy_or_a_capacity_are_named() {
    let folder = Folder::new(&[]);
    for (flags, words) in [
        ("--policy optimal --order stream", ["optimal", "--order"]),
        (
            "--policy optimal --max-buffer-per-side 9",
            ["optimal", "--max-buffer-per-side"],
        ),
        (
            "--a-capacity 2 --policy oldest_waiting",
            ["--a-capacity", "closest_first or optimal"],
        ),
        (
            "--b-capacity 2 --arrival flight",
            ["--b-capacity", "--arrival"],
        ),
        (
            "--a-capacity 2 --b-capacity 3",
            ["only one side", "interval"],
        ),
        ("--a-capacity 0", ["--a-capacity", "'0'"]),
    ] {
        folder
            .run(&format!("window {FLIGHTS} --within 1m {flags}"))
            .fails(2, &words);
    }
}

#[test]
fn a_capacity_beyond_any_count_gives_each_row_of_the_other_side_a_partner() {
    let folder = Folder::new(&[("a.csv", "t\n1\n9\n"), ("b.csv", "t\n1\n2\n3\n4\n")]);
    for policy in ["closest_first", "optimal"] {
        let join = format!(
            "window a.csv b.csv --time t --within 9 --a-capacity 99999999999 --policy {policy}"
        );
        assert_eq!(
            sorted(folder.run(&join).rows()),
            ["1,1", "1,2", "9,3", "9,4"]
        );
    }
}

#[test]
fn a_group_too_large_for_the_limit_is_refused_and_the_way_on_works() {
    let times = format!(
        "t\n{}",
        String::from_iter((0..40_000).map(|t| format!("{t}\n")))
    );
    let folder = Folder::new(&[("a.csv", &times)]);
    let join = "window a.csv a.csv --time t --sorted --within 20 --rank 'a.t % 7' --memory-limit 24M -o out.csv";
    let words = ["--memory-limit", "as a whole", "--policy closest_first"];
    folder
        .run(&format!("{join} --policy optimal"))
        .fails(1, &words);
    assert!(!folder.path().join("out.csv").exists());
    folder.run(&format!("{join} --policy closest_first")).ok();
}

/// Whether two candidates are closer to each other than either is to its partner.
fn has_parted_closer_rows(case: &Case) -> bool {
    let distance = |a, b| (case.time((0, a)) - case.time((1, b))).abs();
    let mut of_partners = case
        .sides
        .each_ref()
        .map(|rows| vec![i128::MAX; rows.len()]);
    for (a, b) in case.expected().pairs {
        (of_partners[0][a], of_partners[1][b]) = (distance(a, b), distance(a, b));
    }
    let is_closer = |a, b| {
        case.is_pair((0, a), (1, b)) && distance(a, b) < of_partners[0][a].min(of_partners[1][b])
    };
    (case.usable(0).into_iter()).any(|a| case.usable(1).into_iter().any(|b| is_closer(a, b)))
}

#[tokio::test]
async fn the_default_policy_knows_exactly_when_it_has_been_hasty() {
    let mut hasty = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = optimal_case(rng, false);
        if let Rule::Window { policy, .. } = &mut case.rule {
            *policy = Policy::NearestWaiting;
        }
        let (count, span) = (rng.usize(3..12), pick(rng, &[6, 30]));
        case.sides = [(); 2].map(|()| rows(rng, count, 2, span, 0));
        (case.criteria.is_ranked, case.criteria.capacity) = (false, None);

        let Rule::Window { lower, upper, .. } = case.rule else {
            unreachable!()
        };
        let (ctx, options) = (
            session(pick(rng, &[1, 8192]), 2),
            case.common_options().lower(lower).upper(upper),
        );
        let [a, b] = batches(&case).map(|rows| in_memory(&ctx, &rows, 3, 1));
        let (_, counts) = run(a.window_join(b, options).unwrap()).await;
        assert_eq!(
            counts.was_hasty,
            has_parted_closer_rows(&case),
            "seed {seed}"
        );
        hasty += usize::from(counts.was_hasty);
    }
    assert!((60..540).contains(&hasty), "{hasty}");
}

#[test]
fn the_summary_names_closest_first_only_if_the_default_was_hasty() {
    let folder = Folder::new(&[("a.csv", "t\n1\n5\n"), ("b.csv", "t\n4\n")]);
    let is_named = |flags: &str| {
        folder
            .run(&format!("window a.csv b.csv --time t {flags}"))
            .ok()
            .err
            .contains("closest_first")
    };
    assert!(
        is_named("--within 5")
            && is_named("--within 5 --condition true --sorted --checkpoint state --finish")
    );
    for flags in [
        "--within 5 --policy nearest_waiting",
        "--within 5 --quiet",
        "--within 2",
        "--lower 0 --upper 5",
    ] {
        assert!(!is_named(flags), "{flags}");
    }
}
