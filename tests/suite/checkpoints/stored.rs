//! Checkpoints that releases have written. Never write one of these folders anew.

use super::growing_logs::counts;
use crate::process::{Folder, Ran};

/// Each folder holds a paused job's `command`, `state` and output, its inputs as they have grown since, and
/// the rows and the summary of one whole run by that release.
///
/// Where the command now means something else, `advice` holds the flags that the error must give, and `respelled`
/// the command with those.
#[test]
fn every_stored_checkpoint_is_resumed() {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/checkpoints/*/*");
    let stored: Vec<_> = glob::glob(stored).unwrap().map(Result::unwrap).collect();
    assert!(stored.len() >= 10);
    for job in stored {
        let folder = Folder::new(&[]);
        Ran::of(
            folder
                .shell(&format!("cp -R '{}'/. .", job.display()))
                .spawn()
                .unwrap(),
        )
        .ok();
        assert!(folder.manifest().contains("waiting.arrows"));
        assert!(
            folder
                .run("inspect state")
                .ok()
                .out
                .contains("not finished")
        );

        let mut command = folder.read("command");
        if job.join("advice").exists() {
            let before = folder.contents();
            folder
                .run(command.trim_end())
                .fails(2, &[folder.read("advice").trim_end()]);
            assert_eq!(folder.contents(), before);
            command = folder.read("respelled");
            // The job also pauses once more, and is still of its first rules after that.
            folder.run(command.trim_end()).ok();
        }
        let output = command.split_whitespace().last().unwrap();
        let ran = folder.run(&format!("{} --finish", command.trim_end())).ok();
        assert_eq!(
            folder.rows_in(output),
            folder.rows_in("whole.csv"),
            "{job:?}"
        );
        assert_eq!(
            counts(&ran),
            Vec::from_iter(folder.read("summary").lines()),
            "{job:?}"
        );
    }
}
