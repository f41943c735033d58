//! Warns when a live join's clock is stuck behind one input.
//!
//! The join waits for the input that is furthest behind. From outside that looks like a hang, so the warning names
//! that input and the rows that wait for it.

use std::convert::Infallible;
use std::time::Duration;

use crate::exec::{Awaited, TimeJoinExec};
use crate::spec::counted_with_verb;

/// After each warning the next waits twice as long, so that a slow stream is not nagged about.
pub(crate) const FIRST_WARNING: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(crate) async fn warn_of_stalls(joins: &[&TimeJoinExec], warn: impl Fn(&str)) -> Infallible {
    let mut patience = vec![FIRST_WARNING; joins.len()];
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        for (join, patience) in joins.iter().zip(&mut patience) {
            if let Some(warning) = warning(join, *patience) {
                warn(&warning);
                *patience *= 2;
            }
        }
    }
}

fn warning(join: &TimeJoinExec, patience: Duration) -> Option<String> {
    let (counts, watched) = (join.counts(), join.watch.lock());
    let Awaited {
        side,
        since,
        held_rows,
    } = watched
        .awaited
        .filter(|awaited| awaited.since.elapsed() >= patience)?;
    let held_back = (counts.a.rows + counts.b.rows).saturating_sub(watched.joined_rows + held_rows);

    let position = match watched.watermarks[side] {
        Some(tick) => format!("is still at {}", join.typed.scale.show(tick)),
        None => "has sent no time yet".to_owned(),
    };
    let advice = if join.typed.spec.idle_timeout.is_none() {
        "; `idle_timeout` limits such a wait"
    } else {
        ""
    };
    (held_back > 0).then(|| {
        format!(
            "the join's clock has been stuck for {}s behind {}, which {position}; {} waiting \
             for it{advice}",
            since.elapsed().as_secs(),
            join.config.definition.inputs[side].label,
            counted_with_verb(held_back, "row")
        )
    })
}
