//! A job's life: between its runs and under SIGKILL, its logs grow, widen, gain and lose columns, and are rotated.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use super::growing_logs::counts;
use crate::process::{Folder, Ran};
use crate::support::tables::sorted;

const DAYS: usize = 12;

const JOINS: [&str; 5] = [
    "window --within 3 --how full --status status --gap gap",
    "window --lower -1 --upper 6 --condition 'a.amount <= b.amount + 4' --candidates n --how full",
    "temporal --how left",
    "interval --within 2",
    "aggregate --upper 0 --aggregates 'count(*) AS n, sum(amount) AS total, max(amount) AS most, last_value(id) AS last'",
];

/// One log, whose rows change their form as the days go by.
struct Log {
    side: &'static str,
    is_json: bool,
    /// The day from which keys may have leading zeros, amounts have cents, times have fractions, a column that was
    /// empty has values, a column is new, and a column is gone.
    changes: [usize; 6],
    now: i64,
    rows: usize,
    /// The columns of the file that is being written.
    columns: Vec<String>,
    /// The text of each file so far.
    files: Vec<String>,
    /// So much of the last of them is on the disk.
    written: usize,
}

impl Log {
    fn new(side: &'static str, rng: &mut Rng) -> Self {
        let changes = [(); 6].map(|()| rng.usize(1..DAYS));
        Self {
            side,
            is_json: rng.bool(),
            changes,
            now: 0,
            rows: 0,
            columns: Vec::new(),
            files: vec![String::new()],
            written: 0,
        }
    }

    fn name(&self) -> String {
        format!("{}.log", self.side)
    }

    fn add_row(&mut self, day: usize, rng: &mut Rng) {
        let [zeros, cents, fractions, filled, new, gone] = self.changes.map(|from| day >= from);
        let text = self.files.last_mut().unwrap();
        if text.is_empty() || self.is_json {
            let optional = [("later", true), ("new", new), ("old", !gone)]
                .map(|(name, is_there)| is_there.then(|| format!("{}_{name}", self.side)));
            self.columns = ["key", "t", "id", "amount"]
                .map(String::from)
                .into_iter()
                .chain(optional.into_iter().flatten())
                .collect();
        }
        if text.is_empty() && !self.is_json {
            *text = self.columns.join(",") + "\n";
        }
        (self.now, self.rows) = (self.now + rng.i64(0..2), self.rows + 1);
        let mut cell = |column: &String| match column.rsplit('_').next().unwrap() {
            "key" if zeros && rng.u8(..4) == 0 => format!("\"00{}\"", rng.u8(..3)),
            "key" => rng.u8(..3).to_string(),
            "t" => format!(
                "{}{}",
                10 + self.now - rng.i64(0..5) * i64::from(rng.u8(..5) == 0),
                if fractions && rng.bool() { ".5" } else { "" }
            ),
            "id" => format!("\"{}{}\"", self.side, self.rows),
            "amount" => format!(
                "{}{}",
                rng.u8(1..9),
                if cents && rng.bool() { ".25" } else { "" }
            ),
            "later" if !filled => String::new(),
            _ => rng.u8(..).to_string(),
        };
        let cells = self
            .columns
            .iter()
            .map(|column| match (cell(column), self.is_json) {
                (cell, true) => format!(
                    "\"{column}\":{}",
                    if cell.is_empty() { "null" } else { &cell }
                ),
                (cell, false) => cell.replace('"', ""),
            });
        let row = Vec::from_iter(cells).join(",");
        *text += &if self.is_json {
            format!("{{{row}}}\n")
        } else {
            row + "\n"
        };
    }

    /// It may stop so many bytes short, in the middle of a line.
    fn write(&mut self, folder: &Folder, short: usize) {
        let text = self.files.last().unwrap();
        let end = text.len().saturating_sub(short).max(self.written);
        folder.append(
            &self.name(),
            &text[std::mem::replace(&mut self.written, end)..end],
        );
    }

    fn rotate(&mut self, folder: &Folder, rng: &mut Rng) {
        self.write(folder, 0);
        let (log, number) = (self.name(), self.files.len());
        let way = ["mv $L $L.1", "cp $L $L.1; : > $L", "mv $L $L.1; gzip $L.1"][rng.usize(..3)];
        let shift = format!(
            "for n in $(seq {number} -1 1); do for z in '' .gz; do [ ! -e $L.$n$z ] || mv $L.$n$z $L.$((n + 1))$z; done; done"
        );
        Ran::of(
            folder
                .shell(&format!("L={log}; {shift}; {way}"))
                .spawn()
                .unwrap(),
        )
        .ok();
        self.files.push(String::new());
        self.written = 0;
    }

    fn live_a_day(&mut self, day: usize, folder: &Folder, rng: &mut Rng) {
        for _ in 0..rng.u8(1..4) {
            (0..rng.u8(3..30)).for_each(|_| self.add_row(day, rng));
            if day > 0 && rng.u8(..3) == 0 {
                self.rotate(folder, rng);
            }
        }
        self.write(folder, rng.usize(..9));
    }
}

/// Each row without its NULLs, and with a number the same whether it is written as one or as text.
fn by_value(lines: &str) -> Vec<String> {
    let plain = |value: Value| match value {
        Value::String(text) if text.starts_with("00") || text.parse::<f64>().is_err() => Some(text),
        Value::String(number) => number.parse::<f64>().ok().map(|number| number.to_string()),
        other => other.as_f64().map(|number| number.to_string()),
    };
    let row = |line: &str| {
        let cells: BTreeMap<String, Value> = serde_json::from_str(line).unwrap();
        format!(
            "{:?}",
            Vec::from_iter(
                cells
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, plain(value)?)))
            )
        )
    };
    sorted(lines.lines().map(row).collect())
}

fn check_life(seed: u64) {
    let (mut rng, folder) = (Rng::with_seed(seed), Folder::new(&[]));
    let mut logs = ["a", "b"].map(|side| Log::new(side, &mut rng));
    let join = format!(
        "{} --key key --time t --lateness 2",
        JOINS[seed as usize % JOINS.len()]
    );
    let job = format!(
        "{join} a.log b.log --checkpoint state -o out.jsonl --late late.jsonl --batch-size {}",
        [2, 7, 999][rng.usize(..3)]
    );
    for day in 0..DAYS {
        let mut live_a_day = |rng: &mut Rng| {
            logs.iter_mut()
                .for_each(|log| log.live_a_day(day, &folder, rng))
        };
        if day > 0 && rng.bool() {
            // The logs change under its eyes, and it is killed at any moment.
            let mut child = folder.start(&format!("{job} --follow --checkpoint-every 1ms"));
            std::thread::sleep(Duration::from_millis(rng.u64(..150)));
            live_a_day(&mut rng);
            std::thread::sleep(Duration::from_millis(rng.u64(..300)));
            child.kill().unwrap();
            let killed = Ran::of(child);
            assert_eq!(
                killed.status, None,
                "seed {seed}, day {day}: {}",
                killed.err
            );
        } else {
            live_a_day(&mut rng);
            let ran = folder.run(&job);
            assert_eq!(ran.status, Some(0), "seed {seed}, day {day}: {}", ran.err);
        }
    }
    for log in &mut logs {
        log.write(&folder, 0);
        for (number, text) in log
            .files
            .iter()
            .enumerate()
            .filter(|(_, text)| !text.is_empty())
        {
            folder.write(&format!("all/{}.log/{number:03}", log.side), text);
        }
    }
    let last = folder.run(&format!("{job} --finish")).ok();

    // One file for each side would be simpler, but CSV changes its columns only from one file to the next.
    let whole = folder
        .run(&format!(
            "{join} all/a.log all/b.log -o whole.jsonl --late whole-late.jsonl"
        ))
        .ok();
    let (ours, wanted) = (
        by_value(&folder.read("out.jsonl")),
        by_value(&folder.read("whole.jsonl")),
    );
    assert!(wanted.len() > 50);
    assert_eq!(ours, wanted, "seed {seed}");
    assert_eq!(
        folder.read("late.jsonl").lines().count(),
        folder.read("whole-late.jsonl").lines().count(),
        "seed {seed}"
    );
    assert_eq!(
        counts(&last).join("\n"),
        counts(&whole).join("\n").replace("all/", ""),
        "seed {seed}"
    );
}

/// `TIMEJOIN_LIVES` asks for more.
#[test]
fn a_job_writes_the_rows_of_one_run_whatever_happens_to_its_logs() {
    let lives =
        std::env::var("TIMEJOIN_LIVES").map_or(JOINS.len() as u64, |count| count.parse().unwrap());
    (0..lives).for_each(check_life);
}
