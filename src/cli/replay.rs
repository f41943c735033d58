//! `timejoin replay`: a log of events through `WindowJoiner`, with one line of output for each.
//!
//! Each line of the log is `A key t value` or `B key t value`. It uses neither Arrow nor DataFusion, so it shows the
//! matching rule on its own.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};

use clap::ArgMatches;
use datafusion::common::{DataFusionError, Result};

use super::flags::flag::{is_set, text, value};
use super::report::stderr::note;
use crate::error::typed;
use crate::joiner::WindowJoiner;
use crate::source::cannot_read;
use crate::spec::{Side, counted};

const LONGEST_LINE: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{0}, line {1}: {2}")]
struct BadLine(String, usize, LineProblem);

#[derive(Debug, thiserror::Error)]
enum LineProblem {
    #[error("{0}")]
    Unreadable(std::io::Error),
    #[error("it is longer than the limit of {} MiB", LONGEST_LINE >> 20)]
    TooLong,
    #[error("'{0}' is no side; a line reads 'A key t value' or 'B key t value'")]
    NoSide(String),
    #[error("'{0}' has too few words; a line reads '{1} key t value'")]
    TooFewWords(String, Side),
    #[error("the time '{0}' is no 64-bit integer")]
    NoTime(String),
}

pub(super) fn replay(matches: &ArgMatches) -> Result<()> {
    let (name, source): (&str, Box<dyn Read>) = match text(matches, "LOG") {
        None | Some("-") => ("standard input", Box::new(std::io::stdin())),
        Some(path) => (
            path,
            Box::new(File::open(path).map_err(|error| cannot_read(path, error))?),
        ),
    };
    let mut log = BufReader::new(source);
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut joiner =
        WindowJoiner::<String, String, String>::new(value(matches, "within").unwrap_or_default());
    let (mut line, mut pairs) = (String::new(), 0);
    for number in 1.. {
        // Whoever feeds the log line by line sees each answer before the next line is awaited.
        if !log.buffer().contains(&b'\n') {
            out.flush()?;
        }
        let bad_line = |problem| {
            typed(
                BadLine(name.to_owned(), number, problem),
                DataFusionError::Execution,
            )
        };
        line.clear();
        match log
            .by_ref()
            .take(LONGEST_LINE)
            .read_line(&mut line)
            .map_err(|error| bad_line(LineProblem::Unreadable(error)))? as u64
        {
            0 => break,
            LONGEST_LINE => {
                return Err(bad_line(LineProblem::TooLong));
            }
            _ => {}
        }
        let result = match event(&line).map_err(bad_line)? {
            None => continue,
            Some((Side::A, key, t, value)) => joiner.push_a(key.into(), t, value.into()),
            Some((Side::B, key, t, value)) => joiner.push_b(key.into(), t, value.into()),
        };
        pairs += usize::from(result.is_some());
        match result {
            Some(pair) => writeln!(out, "{pair}")?,
            None => writeln!(out, "null")?,
        }
    }
    out.flush()?;
    if !is_set(matches, "quiet") {
        note(&format!(
            "{}; {} evicted, {} late, {} still waiting",
            counted(pairs, "pair"),
            joiner.evicted(),
            joiner.late(),
            joiner.waiting()
        ));
    }
    Ok(())
}

/// The value is the rest of the line.
fn event(line: &str) -> Result<Option<(Side, &str, i64, &str)>, LineProblem> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let mut rest = line;
    let [side, key, time] = [(); 3].map(|()| {
        let (word, tail) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        rest = tail.trim_start();
        word
    });
    let short = |text: &str| text.chars().take(80).collect::<String>();
    let side = match side {
        "A" | "a" | "push_a" => Side::A,
        "B" | "b" | "push_b" => Side::B,
        other => {
            return Err(LineProblem::NoSide(short(other)));
        }
    };
    if rest.is_empty() {
        return Err(LineProblem::TooFewWords(short(line), side));
    }
    let time = time.parse().map_err(|_| LineProblem::NoTime(short(time)))?;
    Ok(Some((side, key, time, rest)))
}
