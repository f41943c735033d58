//! A row with a wrong clock makes no other row late.

use fastrand::Rng;

use crate::process::Folder;

/// The times that are late, straight from the definition.
fn late_times(times: &[i64], lateness: i64, max_jump: i64) -> Vec<i64> {
    let is_stray = |row: usize, greatest: Option<i64>| {
        let is_ahead = |of: i64| times[row] - of > max_jump;
        greatest.is_none_or(is_ahead) && times.get(row + 1).is_some_and(|next| is_ahead(*next))
    };
    let (mut greatest, mut late) = (None, Vec::new());
    for (row, time) in times.iter().enumerate() {
        late.extend(
            greatest
                .filter(|greatest| greatest - time > lateness)
                .map(|_| time),
        );
        greatest = greatest.max((!is_stray(row, greatest)).then_some(*time));
    }
    late
}

#[test]
fn late_rows_are_those_of_the_definition_at_any_batch_size_and_across_pauses() {
    for (seed, batch_size) in [(0, 1), (1, 2), (2, 3), (3, 1000)] {
        let (mut rng, mut now) = (Rng::with_seed(seed), 0);
        let times = Vec::from_iter((0..150).map(|_| {
            now += if rng.u8(..20) == 0 { 40 } else { 1 };
            now + [0, 0, 0, 0, 0, -4, 11, 30][rng.usize(..8)]
        }));
        let lines = Vec::from_iter(times.iter().map(|time| format!("{time}\n")));
        let folder = Folder::new(&[("b.csv", "t\n0\n")]);
        let join = format!(
            "window a.csv b.csv --time t --within 0 --a-lateness 2 --max-jump 10 --batch-size {batch_size}"
        );
        let job = format!("{join} --late job.csv --checkpoint state");
        for rows in [1, 30, 31, 32, 33, 34, 90, 150] {
            folder.write("a.csv", format!("t\n{}", lines[..rows].concat()));
            folder.run(&job).ok();
        }
        folder.run(&format!("{job} --finish")).ok();
        assert!(
            folder
                .run(&format!("{join} --late plain.csv"))
                .ok()
                .err
                .contains("stray row")
        );

        let mut wanted = late_times(&times, 2, 10);
        wanted.sort();
        for name in ["plain.csv", "job.csv"] {
            let text = folder.read(name);
            let time = |line: &str| line.split(',').nth(2).unwrap().parse::<i64>().unwrap();
            let mut late = Vec::from_iter(text.lines().skip(1).map(time));
            late.sort();
            assert!(late.len() > 5 && late == wanted, "seed {seed}, {name}");
        }
    }
}

#[test]
fn sql_has_it_too_and_it_needs_a_lateness() {
    let folder = Folder::new(&[("a.csv", "t\n1\n900\n2\n3\n")]);
    let query = |options: &str| {
        folder.run(&format!(
            "sql --table a=a.csv \"SELECT count(*) FROM window_join(a, a, time => 't', within => 0, {options})\""
        ))
    };
    assert_eq!(query("lateness => 0").rows(), ["2"]);
    assert_eq!(query("lateness => 0, max_jump => 50").rows(), ["4"]);
    query("max_jump => 50").fails(2, &["max_jump", "lateness"]);
    query("a_lateness => 0, b_max_jump => 50").fails(2, &["b_max_jump"]);
}
