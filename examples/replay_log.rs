//! Replays a log of events, and prints one result for each.

use std::error::Error;

use datafusion_timejoin::WindowJoiner;

fn main() -> Result<(), Box<dyn Error>> {
    let log = std::fs::read_to_string("data/events.log")?;
    let mut joiner = WindowJoiner::new(5);
    for line in log.lines().filter(|line| !line.starts_with('#')) {
        let pair = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["A", key, t, value] => joiner.push_a(key, t.parse()?, value),
            ["B", key, t, value] => joiner.push_b(key, t.parse()?, value),
            _ => return Err(format!("not an event: {line}").into()),
        };
        println!(
            "{}",
            pair.map_or("null".to_owned(), |pair| pair.to_string())
        );
    }
    Ok(())
}
