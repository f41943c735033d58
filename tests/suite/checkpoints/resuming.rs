//! Runs that pause write the rows of one whole run, which the other tests hold against the model.

use std::io::Read;

use fastrand::Rng;

use super::growing_logs::{counts, cut, log};
use crate::process::{Folder, Ran, signal};
use crate::support::tables::sorted;

const CONDITION: &str = "--condition 'a.amount <= b.amount + 4'";
const RANK: &str = "--rank 'abs(a.amount - b.amount)'";
const FULL: &str = "--how full --status status";
const STREAMING: [&str; 5] = [
    "--lateness 2",
    "--lateness 6 --batch-size 3 --checkpoint-every 1ms",
    "--a-lateness 1",
    "--b-lateness 3 --batch-size 5",
    "--lateness 0 --nulls-equal",
];

/// The files are cut at any byte. An input without `lateness` is whole from the start.
fn check_pauses(joins: &[String]) {
    for (seed, join) in (0..).zip(joins.iter().cycle().take(2 * joins.len())) {
        let (mut rng, folder) = (Rng::with_seed(seed), Folder::new(&[]));
        let streaming = STREAMING[rng.usize(..STREAMING.len())];
        let logs = ["a", "b"].map(|side| (side, log(&mut rng, side, 120, 4)));
        let command = format!("{join} a.csv b.csv --key key --time t {streaming}");
        let resumed = format!("{command} --checkpoint state -o out.csv --late late.csv");

        let cuts = logs.each_ref().map(|(side, log)| {
            let grows = [format!("--{side}-lateness"), "--lateness".into()];
            let grows = grows.iter().any(|flag| streaming.starts_with(flag));
            let mut cuts = [(); 4].map(|()| if grows { cut(&mut rng, log) } else { log.len() });
            cuts.sort();
            cuts
        });
        for run in 0..4 {
            for ((side, log), cuts) in logs.iter().zip(cuts) {
                folder.write(&format!("{side}.csv"), &log.as_bytes()[..cuts[run]]);
            }
            let ran = folder.run(&resumed);
            assert_eq!(ran.status, Some(0), "seed {seed}: {command}\n{}", ran.err);
        }

        for (side, log) in &logs {
            folder.write(&format!("{side}.csv"), log);
        }
        let last = folder.run(&format!("{resumed} --finish")).ok();
        let whole = command.replace(" --checkpoint-every 1ms", "");
        let whole = folder
            .run(&format!("{whole} -o whole.csv --late whole-late.csv"))
            .ok();
        for (ours, wanted) in [("out.csv", "whole.csv"), ("late.csv", "whole-late.csv")] {
            let (ours, wanted) = (folder.rows_in(ours), folder.rows_in(wanted));
            assert_eq!(ours, wanted, "seed {seed}: {command}");
        }
        assert!(folder.rows_in("out.csv").len() > 2 && counts(&whole).len() >= 2);
        assert_eq!(counts(&last), counts(&whole), "seed {seed}: {command}");
    }
}

#[test]
fn window_joins_go_on_after_any_pause() {
    let options = [
        "--within 3 --max-buffer-per-side 2",
        "--lower -1 --upper 7 --policy oldest_waiting",
        "--lower 2 --upper 6 --max-buffer-per-side 3",
        "--within 9 --policy closest_first",
        "--lower -8 --upper -1 --policy closest_first",
    ];
    check_pauses(&options.map(|options| format!("window {options} {FULL}")));
}

#[test]
fn conditions_ranks_and_candidates_go_on_after_any_pause() {
    check_pauses(&[
        format!("window --within 5 {CONDITION}"),
        format!("window --within 5 {CONDITION} --candidates n {FULL}"),
        format!("window --lower 1 --upper 8 --policy oldest_waiting --candidates n {FULL}"),
        format!("window --within 4 {RANK} {FULL}"),
        format!("window --lower -6 --upper 2 {RANK} {CONDITION} --candidates n {FULL}"),
        format!("temporal --tolerance 9 {CONDITION} {FULL}"),
        format!("temporal --direction nearest --tolerance 5 {CONDITION} {FULL}"),
    ]);
}

#[test]
fn capacities_go_on_after_any_pause() {
    check_pauses(&[
        format!("window --within 4 --a-capacity 2 {FULL}"),
        format!("window --lower -6 --upper 0 --b-capacity 3 {RANK} --candidates n {FULL}"),
        format!("window --lower 0 --upper 9 --a-capacity 4 {CONDITION} --how semi"),
    ]);
}

#[test]
fn the_best_matching_goes_on_after_any_pause() {
    let options = [
        "--within 4".into(),
        "--lower 2 --upper 30".into(),
        "--lower -9 --upper -1".into(),
        format!("--within 3 {CONDITION} --candidates n"),
        format!("--lower 0 --upper 5 {RANK} --a-capacity 2"),
    ];
    check_pauses(&options.map(|options| format!("window --policy optimal {options} {FULL}")));
}

#[test]
fn interval_and_tumbling_joins_go_on_after_any_pause() {
    check_pauses(&[
        format!("interval --lower -2 --upper 5 {FULL}"),
        format!("interval --within 4 {CONDITION} {FULL}"),
        format!("interval --within 6 --max-buffer-per-side 2 {FULL}"),
        "interval --lower 1 --upper 4 --how semi".into(),
        format!("tumbling --size 7 --offset 2 {FULL}"),
        format!("tumbling --size 5 {CONDITION} --how anti"),
    ]);
}

#[test]
fn temporal_joins_go_on_after_any_pause() {
    let options = [
        "",
        "--strict --tolerance 4",
        "--valid-to until --deleted gone",
        "--direction forward --tolerance 6",
        "--direction forward --strict --tolerance 3",
        "--direction nearest --tolerance 5",
    ];
    check_pauses(&options.map(|options| format!("temporal {options} {FULL}")));
}

#[test]
fn aggregating_joins_go_on_after_any_pause() {
    let items = "--aggregates 'count(*) AS n, sum(amount) AS total, min(id) AS least, last_value(id) AS latest'";
    let options = [
        "--within 4 --status status",
        "--lower -9 --upper -2 --how inner",
        "--lower 1 --upper 6 --aggregates 'count(DISTINCT amount) AS kinds'",
        "--upper 1",
        "--upper -2 --how inner --aggregates 'avg(amount) AS mean, max(until) AS top, first_value(gone) AS first'",
        "--upper 0 --aggregates 'count(DISTINCT id) AS ids, count(DISTINCT amount) AS kinds, median(amount) AS middle'",
        "--upper 0 --aggregates 'round(var(amount), 6) AS spread, bool_or(gone) FILTER (WHERE amount > 7) AS any'",
        "--upper 0 --aggregates 'approx_median(amount) AS about'",
        "--upper 0 --aggregates 'array_agg(amount) AS all'",
    ];
    check_pauses(&options.map(|options| format!("aggregate {options} {items}")));
}

#[test]
fn horizons_and_interpolation_go_on_after_any_pause() {
    check_pauses(&[
        "temporal --horizons -3,0,7 --how left --status status --gap gap".into(),
        "temporal --horizons 2,-6 --valid-to until --deleted gone".into(),
        "temporal --horizons -2,4 --direction nearest --strict --tolerance 5".into(),
        format!("temporal --horizons 1,5 --direction forward --tolerance 6 {CONDITION} --how left"),
        format!("temporal --interpolate amount --tolerance 8 {FULL}"),
        "temporal --interpolate amount,until --horizons -1,3 --tolerance 20".into(),
    ]);
}

#[test]
fn windows_and_their_functions_go_on_after_any_pause() {
    let items = "--aggregates 'count(*) n, max_by(id, amount) best, array_to_string(last_n(id, 3), chr(32)) recent, \
                 floor(1000 * time_weighted_avg(amount) + 0.123) mean, count(DISTINCT amount) kinds, median(amount) middle, \
                 floor(1000 * covar_pop(amount, until) + 0.123) spread, a.amount - min(amount) lead'";
    let options = [
        "--windows 2,9,30 --status status".into(),
        "--windows 1,4 --prevailing --how inner".into(),
        "--windows 6,3 --lower 1 --prevailing".into(),
        format!("--windows 3,8 {CONDITION} --status status"),
        format!("--upper 0 {CONDITION} --how inner"),
        format!("--windows 2,5 --lower 0 --end until {CONDITION}"),
        "--upper -1".into(),
    ];
    check_pauses(&options.map(|options| format!("aggregate {options} {items}")));
}

#[test]
fn ranges_go_on_after_any_pause() {
    let items = "--aggregates 'count(*) AS n, sum(amount) AS total, last_value(id) AS latest'";
    check_pauses(&[
        format!("interval --end until --overlap shared {FULL}"),
        format!("interval --a-end until --end-inclusive --lower -9 --upper -4 {CONDITION} {FULL}"),
        format!("interval --b-end-expr 't + amount' --within 1 --max-buffer-per-side 2 {FULL}"),
        "interval --end until --how semi".into(),
        format!("aggregate --end until {items} --status status"),
        format!("aggregate --b-end until --lower -9 --upper -2 --how inner {items}"),
        "aggregate --a-end until --lower 1 --upper 3 --aggregates 'count(*) AS n'".into(),
        "aggregate --end until --overlap shared --aggregates 'sum(shared) AS total, array_agg(amount) AS all'".into(),
    ]);
}

#[test]
fn calendar_lengths_go_on_after_any_pause() {
    let times = "--a-time-expr 't * 50000' --b-time-expr 't * 50000' --time-unit s --max-jump 99d";
    let joins = [
        format!("window --lower 0 --upper 2bd --holidays 1970-01-05,1970-01-20 {FULL}"),
        format!("interval --lower -1mo --upper -1bd {FULL}"),
        format!("temporal --direction nearest --tolerance 1bd {FULL}"),
        format!("tumbling --size 1mo {FULL}"),
        "aggregate --lower -1mo --upper -1bd --aggregates 'count(*) AS n, max(id) AS top'".into(),
        "aggregate --upper 1bd --aggregates 'sum(amount) AS total'".into(),
        "aggregate --windows 1bd,1mo --prevailing --aggregates 'sum(amount) total, median(amount) middle'".into(),
        "aggregate --windows 2bd,1d --lower 0 --aggregates 'count(DISTINCT amount) kinds'".into(),
        "temporal --horizons -1bd,1mo --how left".into(),
    ];
    check_pauses(&joins.map(|join| format!("{join} {times}")));
}

const JOIN: &str = "--key key --time t --within 5 --lateness 2 --how full --status status";

/// One part of a log for each day, each with the header.
fn days(log: &str, count: usize) -> Vec<String> {
    let (header, rows) = log.split_once('\n').unwrap();
    let rows: Vec<_> = rows.lines().collect();
    let days = rows.chunks(rows.len().div_ceil(count));
    days.map(|day| format!("{header}\n{}\n", day.join("\n")))
        .collect()
}

#[test]
fn folders_of_any_format_gain_files_and_the_old_ones_may_go() {
    for format in ["csv", "csv.gz", "jsonl", "parquet", "arrow"] {
        let (mut rng, folder) = (Rng::with_seed(1), Folder::new(&[]));
        let logs = ["a", "b"].map(|side| (side, log(&mut rng, side, 90, 4)));
        let resumed = format!("window a b {JOIN} --checkpoint state -o out/");
        for day in 0..3 {
            for (side, log) in &logs {
                folder.write("day.csv", &days(log, 3)[day]);
                std::fs::create_dir_all(folder.path().join(side)).unwrap();
                let copy =
                    format!("sql --table d=day.csv 'SELECT * FROM d' -o {side}/{day}.{format}");
                folder.run(&copy).ok();
            }
            folder.run(&resumed).ok();
        }
        for (side, log) in &logs {
            std::fs::remove_file(folder.path().join(format!("{side}/0.{format}"))).unwrap();
            folder.write(&format!("{side}.csv"), log);
        }

        folder.run(&format!("{resumed} --finish")).ok();
        folder
            .run(&format!("window a.csv b.csv {JOIN} -o whole.csv"))
            .ok();
        assert_eq!(
            folder.rows_in("out"),
            folder.rows_in("whole.csv"),
            "{format}"
        );
        assert!(folder.path().join("out/part-00000004.parquet").exists());
    }
}

#[test]
fn text_as_people_save_it_can_be_cut_at_any_byte() {
    let plain = |log: &str| log.as_bytes().to_vec();
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savings: [(&str, Save); 5] = [
        ("a mark and CRLF", &|log| {
            plain(&format!("\u{feff}{}", log.replace('\n', "\r\n")))
        }),
        ("line ends in cells", &|log| {
            plain(
                &log.replace(",aé", ",\"a\né")
                    .replace(",bé", ",\"b\né")
                    .split(',')
                    .map(|cell| match cell.starts_with('"') {
                        true => format!("{cell}\""),
                        false => cell.into(),
                    })
                    .collect::<Vec<_>>()
                    .join(","),
            )
        }),
        ("Windows-1252", &|log| {
            log.replace(',', ";").chars().map(|c| c as u8).collect()
        }),
        ("UTF-16", &|log| {
            format!("\u{feff}{log}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        }),
        ("no last line end", &|log| plain(log.trim_end())),
    ];
    for (name, save) in savings {
        let (mut rng, folder) = (Rng::with_seed(2), Folder::new(&[]));
        let logs =
            ["a", "b"].map(|side| (format!("{side}.csv"), save(&log(&mut rng, side, 40, 4))));
        let resumed = format!("window a.csv b.csv {JOIN} --checkpoint state -o out.csv");
        for eighths in 0..=8 {
            for (file, bytes) in &logs {
                let length = bytes.len() * eighths / 8 + rng.usize(..40);
                folder.write(file, &bytes[..length.min(bytes.len())]);
            }
            let ran = folder.run(&resumed);
            assert_eq!(ran.status, Some(0), "{name}: {}", ran.err);
        }
        folder.run(&format!("{resumed} --finish")).ok();
        folder
            .run(&format!("window a.csv b.csv {JOIN} -o whole.csv"))
            .ok();
        assert_eq!(
            folder.rows_in("out.csv"),
            folder.rows_in("whole.csv"),
            "{name}"
        );
    }
}

#[test]
fn one_growing_file_can_be_both_sides() {
    let (mut rng, folder) = (Rng::with_seed(3), Folder::new(&[]));
    let log = log(&mut rng, "a", 200, 4);
    let join = format!("window a.csv a.csv {JOIN} --a-where 'amount < 0' --b-where gone");
    let resumed = format!("{join} --checkpoint state -o out.jsonl.gz");
    for fifths in 1..=5 {
        folder.write("a.csv", &log.as_bytes()[..log.len() * fifths / 5]);
        folder.run(&resumed).ok();
    }
    folder.run(&format!("{resumed} --finish")).ok();
    folder.run(&format!("{join} -o whole.jsonl")).ok();
    let unpack = folder
        .shell("gzip -dc out.jsonl.gz | sort | cmp - <(sort whole.jsonl)")
        .spawn();
    Ran::of(unpack.unwrap()).ok();
}

#[test]
fn a_resumed_run_does_not_read_again_what_is_done() {
    let rows = |times: std::ops::Range<i32>| times.map(|t| format!("{t}\n")).collect::<String>();
    let (old, new) = (
        format!("t\n{}", rows(100_000..200_000)),
        rows(200_000..200_003),
    );
    let folder = Folder::new(&[("a.csv", &old), ("b.csv", "t\n200001\n")]);
    let join = "window a.csv b.csv --time t --within 0 --a-sorted --checkpoint state";
    assert!(folder.run(join).rows().is_empty());

    folder.write("a.csv", old.replace("170000", "broken") + &new);
    assert_eq!(folder.run(join).rows(), ["200001,200001"]);
    folder.write("a.csv", old + &new + "broken\n");
    folder.run(join).fails(1, &["line 100005", "broken"]);
}

#[test]
fn a_signal_saves_in_the_middle_of_a_parquet_file() {
    let folder = Folder::new(&[]);
    let copy = "sql 'SET datafusion.execution.parquet.max_row_group_size = 7000; \
                COPY (SELECT value AS t FROM range(60000) ORDER BY t) TO \"a.parquet\"'";
    folder.run(copy).ok();
    let join = "window a.parquet a.parquet --time t --lower 1 --upper 1 --sorted --checkpoint state --checkpoint-every 5ms \
                --batch-size 100";
    let mut printed = Vec::new();
    for name in ["INT", "TERM"] {
        // Only the start of its output is read, so it cannot get to the end. Whether it has saved by the time that the
        // pipe is full is left to chance.
        let (mut child, mut start) = (folder.start(join), [0; 1000]);
        let output = child.stdout.as_mut().unwrap();
        output.read_exact(&mut start).unwrap();
        signal(child.id(), name);
        let mut ran = Ran::of(child).ok();
        assert!(ran.err.contains("still waiting"), "{}", ran.err);
        assert!(folder.manifest().contains("waiting.arrows"));
        ran.out.insert_str(0, str::from_utf8(&start).unwrap());
        printed.extend(ran.rows());
        assert!(printed.len() < 59_000);
    }
    printed.extend(folder.run(&format!("{join} --finish")).rows());
    assert!(printed == Vec::from_iter((1..60_000).map(|t| format!("{},{t}", t - 1))));
}

#[test]
fn rows_that_have_spilled_are_saved_and_restored_within_the_limit() {
    let text = |n: usize| format!("{n:05}").repeat(400);
    let a: String = (0..12_000)
        .map(|n| format!("{n},{n},{}\n", text(n)))
        .collect();
    let folder = Folder::new(&[
        ("a.csv", &format!("key,t,text\n{a}")),
        ("b.csv", "key,t\n-1,12000\n"),
    ]);
    let join = "window a.csv b.csv --key key --time t --within 99999 --sorted --memory-limit 12M --checkpoint state";
    assert!(folder.run(join).rows().is_empty());
    let saved = std::fs::metadata(folder.path().join("state/1-a-waiting.arrows"));
    assert!(saved.unwrap().len() > 20 << 20);

    let keys = [11_998, 3, 6000];
    let b: String = keys.map(|key| format!("{key},20000\n")).concat();
    folder.write("b.csv", format!("key,t\n-1,12000\n{b}"));
    let wanted = keys.map(|key| format!("{key},{key},{},20000", text(key)));
    assert_eq!(
        sorted(folder.run(&format!("{join} --finish")).rows()),
        sorted(wanted.to_vec())
    );
}

#[test]
fn a_finished_job_says_so_and_old_checkpoints_are_removed() {
    let folder = Folder::new(&[("a.csv", "t\n1\n5\n"), ("b.csv", "t\n2\n6\n")]);
    let join = "window a.csv b.csv --time t --within 1 --sorted --checkpoint state -o out.csv";
    let names = || {
        let names = folder.path().join("state").read_dir().unwrap();
        sorted(
            names
                .map(|entry| entry.unwrap().file_name().into_string().unwrap())
                .collect(),
        )
        .join(" ")
    };
    folder.run(join).ok();
    assert_eq!(
        counts(&folder.run(join).ok()),
        [
            "1 pair",
            "A (a.csv): 2 rows, 1 matched, 0 unmatched, 1 still waiting",
            "B (b.csv): 2 rows, 1 matched, 0 unmatched, 1 still waiting"
        ]
    );
    assert_eq!(
        names(),
        "2-a-waiting.arrows 2-b-pending.arrows checkpoint.json lock"
    );

    folder
        .run(&format!(
            "{join} --finish --threads 1 --batch-size 1 --memory-limit 1G --quiet"
        ))
        .ok();
    assert_eq!(folder.read("out.csv"), "tA,tB\n1,2\n5,6\n");
    folder.write("a.csv", "t\n1\n5\n9\n");
    let before = folder.contents();
    assert!(folder.run(join).ok().err.contains("is finished"));
    assert!(folder.contents() == before);
}

#[test]
fn a_job_begins_once_its_types_are_known() {
    let folder = Folder::new(&[("a.csv", "t\n1"), ("b.csv", "t\n12\n")]);
    let join = "window a.csv b.csv --time t --within 1 --sorted --checkpoint state -o out.csv";
    assert!(folder.run(join).ok().err.contains("has not begun"));
    folder.write("a.csv", "t\n11");
    folder.run(&format!("{join} --finish")).ok();
    assert_eq!(folder.read("out.csv"), "tA,tB\n11,12\n");
}

#[test]
fn the_checkpoint_of_an_aggregate_without_lower_does_not_grow_with_b() {
    let folder = Folder::new(&[("a.csv", "key,t\n0,99999\n")]);
    let join = "aggregate a.csv b.csv --key key --time t --upper 0 --sorted --checkpoint state \
                --aggregates 'count(*) AS n, sum(t) AS total, max(t) AS most, count(DISTINCT key) AS keys'";
    let sizes = [100, 30_000].map(|rows| {
        let rows: String = (0..rows).map(|t| format!("{},{t}\n", t % 3)).collect();
        folder.write("b.csv", format!("key,t\n{rows}"));
        folder.run(join).ok();
        let is_of_rows = |(path, _): &(std::path::PathBuf, _)| {
            path.extension().is_some_and(|end| end == "arrows")
        };
        folder
            .contents()
            .into_iter()
            .filter(is_of_rows)
            .map(|(_, bytes)| bytes.len())
            .sum::<usize>()
    });
    assert_eq!(sizes[0], sizes[1]);
    assert_eq!(
        folder.run(&format!("{join} --finish")).rows(),
        ["0,99999,10000,149985000,29997,1"]
    );
}
