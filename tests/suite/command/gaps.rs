//! `timejoin gaps`. The tests beside its search cover how well it finds the bounds.

use crate::process::{Folder, Ran};

const SALES: &str = "data/recipes/till.csv data/recipes/terminal.csv --key shop --time at";

#[track_caller]
fn last_line(ran: Ran) -> String {
    ran.ok().out.lines().last().unwrap().to_owned()
}

/// Times at uneven distances of about 1,000.
fn times(count: usize) -> Vec<i64> {
    let rng = &mut fastrand::Rng::with_seed(1);
    (0..count)
        .map(|_| rng.i64(0..1000 * count as i64))
        .collect()
}

fn column(header: &str, cells: impl Iterator<Item = impl ToString>) -> String {
    cells.fold(format!("{header}\n"), |text, cell| {
        text + &cell.to_string() + "\n"
    })
}

#[test]
fn its_last_line_has_the_flags_for_a_join_that_makes_the_pairs_which_it_has_counted() {
    let folder = Folder::new(&[]);
    let report = folder.run(&format!("gaps {SALES}")).ok().out;
    let bounds = report
        .lines()
        .last()
        .unwrap()
        .strip_prefix("suggested: ")
        .unwrap();
    let pairs = |policy: &str| {
        folder
            .run(&format!("window {SALES} {bounds} --policy {policy}"))
            .rows()
    };
    let default = pairs("nearest_waiting");
    for policy in ["oldest_waiting", "closest_first", "optimal"] {
        let own = pairs(policy);
        let unlike = own.iter().filter(|pair| !default.contains(pair)).count();
        let line = format!(
            "{policy:<15}  {} pairs, {unlike} unlike the default's",
            own.len()
        );
        assert!(report.contains(&line), "{line}\n{report}");
    }
    assert_eq!(
        folder.run(&format!("gaps {SALES} --threads 1")).ok().out,
        report
    );
}

#[test]
fn bounds_are_written_as_the_times_count() {
    let times = times(300);
    let folder = Folder::new(&[("a.csv", &column("t", times.iter()))]);
    for (later, flags, bounds) in [
        ("t + 9007199254740993", "", "9007199254740993"),
        ("t - 0.125", "", "-0.125"),
        ("t - 3660", "--time-unit s", "-1h1m"),
        ("t + 90061.5", "--time-unit s", "1d1h1m1.5s"),
        ("t + 1500", "--time-unit us", "1.5ms"),
    ] {
        let inputs = format!("a.csv a.csv --a-time t --b-time-expr '{later}' {flags}");
        let bounds = format!("--lower {bounds} --upper {bounds}");
        assert_eq!(
            last_line(folder.run(&format!("gaps {inputs}"))),
            format!("suggested: {bounds}")
        );
        assert_eq!(
            folder
                .run(&format!("window {inputs} {bounds}"))
                .rows()
                .len(),
            300
        );
    }
}

#[test]
fn it_reads_as_a_join_does() {
    let events = times(200)
        .into_iter()
        .enumerate()
        .map(|(id, t)| format!("{id};ask;{t},5\n {id};reply;{},5", t + 7));
    let log = format!(
        "An export\n{}x;ask;soon\n;reply;1,5\n",
        column("id;kind;t", events)
    );
    let folder = Folder::new(&[("log.csv", &log)]);
    let flags = "--key id --time t --a-where \"kind = 'ask'\" --b-where \"kind = 'reply'\" --skip-lines 1 --bad-times invalid";
    for ran in [
        folder.run(&format!("gaps log.csv log.csv {flags}")),
        folder.feed(&format!("gaps - - {flags}"), &log),
    ] {
        assert!(
            ran.out.contains("every policy makes the same 200 pairs"),
            "{}{}",
            ran.out,
            ran.err
        );
        assert!(ran.out.contains("1 row of A without") && ran.out.contains("1 row of B without"));
        assert_eq!(last_line(ran), "suggested: --lower 7 --upper 7");
    }
    folder
        .run("gaps log.csv log.csv --skip-lines 1 --time when")
        .fails(2, &["'when'", "id, kind, t"]);
    folder.run("gaps log.csv log.csv").fails(2, &["--time"]);
}

#[test]
fn it_says_why_it_has_nothing_to_suggest() {
    let folder = Folder::new(&[
        ("a.csv", "k,t\nx,1\n"),
        ("b.csv", "k,t\ny,1\n"),
        ("none.csv", "k,t\n"),
    ]);
    folder.write(
        "beat.csv",
        column(
            "k,t",
            (0..500).map(|beat| format!("x,{}", 100 * beat + beat % 3)),
        ),
    );
    for (inputs, cause) in [
        ("a.csv b.csv", "no key in common"),
        ("a.csv none.csv", "B has no row"),
        ("beat.csv beat.csv", "several peaks"),
        ("a.csv a.csv", "chance"),
    ] {
        let ran = folder.run(&format!("gaps {inputs} --key k --time t -o gaps.svg"));
        assert!(
            ran.out.contains(cause) && folder.read("gaps.svg").contains(cause),
            "{}",
            ran.out
        );
        assert_eq!(last_line(ran), "nothing stands out from chance");
    }
}

#[test]
fn it_says_when_it_has_sampled() {
    let folder = Folder::new(&[("a.csv", &column("t", times(12_000).iter()))]);
    let gaps = "gaps a.csv a.csv --a-time t --b-time-expr 't + 437'";
    for (flags, words) in [
        ("", "The pairs are too many"),
        ("--memory-limit 200K", "the earliest 800 of A's 12000"),
    ] {
        let ran = folder.run(&format!("{gaps} {flags}"));
        assert!(ran.out.contains(words), "{}", ran.out);
        assert_eq!(last_line(ran), "suggested: --lower 437 --upper 437");
    }
    assert!(
        !folder
            .run(&format!("gaps {SALES}"))
            .ok()
            .out
            .contains("sample")
    );
}

#[test]
fn the_picture_is_written_safely_and_names_stay_text() {
    let rows = column("t", times(100).iter());
    let folder = Folder::new(&[("<a>&.csv", &rows), ("rows.svg", &rows)]);
    folder
        .run("gaps '<a>&.csv' rows.svg --time t -o gaps.svg")
        .ok();
    let picture = folder.read("gaps.svg");
    assert!(
        picture.starts_with("<svg")
            && picture.contains("&lt;a&gt;&amp;.csv")
            && picture.contains("0 to 0")
    );

    folder
        .run("gaps rows.svg rows.svg --time t -o rows.svg")
        .fails(2, &["overwrite the input"]);
    folder
        .run("gaps rows.svg rows.svg --time t -o gaps.png")
        .fails(2, &["-o", ".svg"]);
    folder
        .run("gaps rows.svg rows.svg --time when -o gaps.svg")
        .fails(2, &["'when'"]);
    assert_eq!(
        (folder.read("rows.svg"), folder.read("gaps.svg")),
        (rows, picture)
    );
}
