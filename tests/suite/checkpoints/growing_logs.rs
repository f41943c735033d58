//! Logs that grow, for the tests of checkpoints.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use fastrand::Rng;

use crate::process::{Folder, Ran};
use crate::support::deadline::wait_until;
use crate::support::tables::sorted;

/// About two rows to a time. A row is behind by up to `disorder`, and some have no key, time or amount.
pub fn log(rng: &mut Rng, name: &str, rows: usize, disorder: i64) -> String {
    let (mut text, mut now) = (String::from("key,t,id,amount,until,gone\n"), 0);
    for n in 0..rows {
        now += if rng.u8(..40) == 0 { 15 } else { rng.i64(0..2) };
        let t = now - rng.i64(0..=disorder) * i64::from(rng.u8(..4) == 0);
        let cells = [
            format!("k{}", rng.u8(..4)),
            t.to_string(),
            rng.i64(-9..10).to_string(),
            (t + rng.i64(1..12)).to_string(),
        ];
        let [key, t, amount, until] = cells.map(|cell| {
            if n > 0 && rng.u8(..25) == 0 {
                String::new()
            } else {
                cell
            }
        });
        text += &format!(
            "{key},{t},{name}é{n},{amount},{until},{}\n",
            rng.u8(..8) == 0
        );
    }
    text
}

/// A length that takes in the header and the first row, and may cut a later one anywhere.
pub fn cut(rng: &mut Rng, log: &str) -> usize {
    let first_row_ends = log.match_indices('\n').nth(1).unwrap().0 + 1;
    rng.usize(first_row_ends..=log.len())
}

/// The lines of the summary, without a count of pairs that is only a lower bound.
pub fn counts(ran: &Ran) -> Vec<&str> {
    let is_count = |line: &&str| line.contains(" pair") || line.contains(" rows, ");
    ran.err
        .lines()
        .filter(is_count)
        .filter(|line| !line.starts_with("warning") && !line.starts_with("at least"))
        .collect()
}

impl Folder {
    /// The lines of any file or folder of rows, as CSV and in sorted order.
    pub fn rows_in(&self, name: &str) -> Vec<String> {
        match name.ends_with(".csv") {
            true => sorted(self.read(name).lines().map(str::to_owned).collect()),
            false => {
                let printed = self.run(&format!("sql --table rows={name} 'SELECT * FROM rows'"));
                sorted(printed.ok().out.lines().map(str::to_owned).collect())
            }
        }
    }

    /// Runs lines of shell, in which `job` is the command with these arguments.
    pub fn with_job(&self, arguments: &str, lines: &str) -> Ran {
        Ran::of(
            self.shell(&format!(
                "job() {{ timejoin {arguments} \"$@\"; }}\n{lines}"
            ))
            .spawn()
            .unwrap(),
        )
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(self.path().join(name));
        file.unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// The lines of a CSV file below its header, in sorted order, with spaces between them.
    pub fn sorted_rows(&self, name: &str) -> String {
        sorted(self.read(name).lines().skip(1).map(str::to_owned).collect()).join(" ")
    }

    /// Every file, with its content.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn collect(folder: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for path in folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                if path.is_file() {
                    found.insert(path.clone(), std::fs::read(path).unwrap());
                } else if !path.is_symlink() {
                    collect(&path, found);
                }
            }
        }
        let mut found = BTreeMap::new();
        collect(self.path(), &mut found);
        found
    }

    /// The text of the checkpoint in `state`, or nothing.
    pub fn manifest(&self) -> String {
        std::fs::read_to_string(self.path().join("state/checkpoint.json")).unwrap_or_default()
    }

    /// Mostly soon after a save, and else while it starts. Says whether the run had not ended by then.
    pub fn kill_at_random(&self, arguments: &str, rng: &mut Rng, longest_wait: Duration) -> bool {
        let before = self.manifest();
        let mut child: Child = self.start(arguments);
        if rng.u8(..4) > 0 {
            wait_until("the run saves", || {
                self.manifest() != before || child.try_wait().unwrap().is_some()
            });
        }
        std::thread::sleep(longest_wait.mul_f64(rng.f64()));
        child.kill().unwrap();
        let ran = Ran::of(child);
        ran.status.is_none() || ran.ok().status.is_none()
    }
}
