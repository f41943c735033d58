//! Warns of strays: rows that are far ahead of their neighbours, as from a wrong clock.
//!
//! A job may run for months, so it tells of a stray when it meets one, and not only in its summary. A device with a
//! wrong clock sends many, so after each warning the next is put off.

use std::convert::Infallible;
use std::time::Duration;

use crate::exec::TimeJoinExec;
use crate::spec::Side;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const AFTER_A_WARNING: Duration = Duration::from_secs(600);

pub(crate) async fn keep_warning_of_strays(
    joins: &[&TimeJoinExec],
    warn: impl Fn(&str),
) -> Infallible {
    loop {
        let pause = match warn_of_strays(joins, &warn) {
            true => AFTER_A_WARNING,
            false => LOOK_EVERY,
        };
        tokio::time::sleep(pause).await;
    }
}

/// Tells of each side's first stray since the last call, and says whether there was any.
pub(crate) fn warn_of_strays(joins: &[&TimeJoinExec], warn: impl Fn(&str)) -> bool {
    let mut has_warned = false;
    for join in joins {
        let untold = std::mem::take(&mut join.watch.lock().untold_strays);
        for side in Side::BOTH {
            let Some(time) = untold[side] else { continue };
            warn(&format!(
                "{} has a stray row at {}, far ahead of the rows around it. It joins at that time, and makes no \
                 other row late; `max_jump` says how far is too far",
                join.config.definition.inputs[side].label,
                join.typed.scale.show(time)
            ));
            has_warned = true;
        }
    }
    has_warned
}
