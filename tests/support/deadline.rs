//! Waits that fail the test where they would hang.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A wait that only a stalled run would reach.
pub const STALLED: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < STALLED, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(STALLED, work)
        .await
        .expect("the work has stalled")
}

/// The lines of a running process's output.
pub struct Lines(mpsc::Receiver<String>);

impl Lines {
    pub fn of(output: Option<impl Read + Send + 'static>) -> Self {
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(output.unwrap());
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self(lines)
    }
}

impl Iterator for Lines {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let line = self.0.recv_timeout(STALLED);
        assert_ne!(
            line,
            Err(RecvTimeoutError::Timeout),
            "no further line has come"
        );
        line.ok()
    }
}
