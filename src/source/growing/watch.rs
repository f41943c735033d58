//! Waits for a followed input to change, at next to no cost.
//!
//! It polls, since the system's notifications miss what another machine writes. Ten times a second it asks about the
//! few files that were last written to, and about their folders. All the others are looked at less often, the more of
//! them there are.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use datafusion::common::Result;

use super::listing::{Found, Stamp};
use crate::exec::off_runtime;

const POLL_EVERY: Duration = Duration::from_millis(100);
const MOST_WATCHED: usize = 32;
/// While nothing is seen to change, the wait for the next look is so many times as long as the last one took.
const IDLE_FACTOR: u32 = 200;
const SHORTEST_IDLE_WAIT: Duration = Duration::from_secs(2);

/// Returns when the next look is due. The last one has found the files in `listed`, and has taken `cost`.
pub(super) async fn until_changed(
    location: &str,
    mut listed: Vec<Found>,
    cost: Duration,
) -> Result<()> {
    listed.sort_unstable_by_key(|found| Reverse(found.modified));
    listed.truncate(MOST_WATCHED);
    let folders = listed.iter().flat_map(|found| {
        found
            .file
            .path
            .ancestors()
            .skip(1)
            .take(found.name.split('/').count())
    });
    let folders = BTreeSet::from_iter(
        folders
            .chain([Path::new(location)])
            .map(|folder| Path::new(".").join(folder)),
    );
    let with_stamp = |path: PathBuf| (Stamp::at(&path), path);
    let mut watched =
        off_runtime(move || Ok(Vec::from_iter(folders.into_iter().map(with_stamp)))).await?;
    // A folder that has only just changed may have done so after it was listed.
    let is_fresh = watched
        .iter()
        .any(|(stamp, _)| stamp.is_some_and(Stamp::is_too_fresh));
    watched.extend(
        listed
            .into_iter()
            .map(|found| (Some(found.stamp), found.file.path)),
    );

    let start = Instant::now();
    // However busy the input is, looking takes at most a third of the time.
    tokio::time::sleep(POLL_EVERY.max(2 * cost)).await;
    while !is_fresh && start.elapsed() < SHORTEST_IDLE_WAIT.max(IDLE_FACTOR * cost) {
        let is_same;
        (is_same, watched) = off_runtime(move || {
            Ok((
                watched
                    .iter()
                    .all(|(stamp, path)| Stamp::at(path) == *stamp),
                watched,
            ))
        })
        .await?;
        if !is_same {
            break;
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
    Ok(())
}
