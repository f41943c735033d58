//! How a job that a release has paused in format 1 goes on.
//!
//! It takes two steps, and neither changes the folder by itself. Reading `checkpoint.json` rewrites its positions. The
//! rest of format 2 is what a plan shows: the types, the header, and what a tick is. So the job is planned once more,
//! just as it was, reads no row, and saves. That is a save like any other, and a crash during it loses nothing.

use std::collections::BTreeMap;

use datafusion::common::Result;
use serde::Deserialize;
use serde_json::{Value, from_value, to_value};

use crate::source::{
    Checksum, ClockOrder, FilesPosition, KnownFile, Position, READ_OPTIONS, ReadOptions, SeenFile,
    TextPlace,
};
use crate::spec::{JoinOptions, Side};

/// Files that were read in the order of their names.
#[derive(Deserialize)]
struct Files {
    done: Vec<KnownFile>,
    current: KnownFile,
    place: Place,
}

#[derive(Deserialize)]
struct Place {
    rows: u64,
    text: Option<TextPlace>,
    clocks: Vec<(String, ClockOrder)>,
}

/// The text of a checkpoint in format 1, as the fields of format 2.
pub(super) fn from_format_1(text: &str) -> serde_json::Result<Value> {
    let mut checkpoint: Value = serde_json::from_str(text)?;
    for (field, side) in ["a", "b"].into_iter().zip(Side::BOTH) {
        let Some(Value::Object(input)) = checkpoint.pointer_mut(&format!("/inputs/{field}")) else {
            continue;
        };
        input.insert("table".to_owned(), side.to_string().into());
        if let Some(files) = input
            .get_mut("position")
            .and_then(|position| position.get_mut("files"))
        {
            let position = Position::Files(position_of(from_value(files.take())?));
            input.insert("position".to_owned(), to_value(position)?);
        }
    }
    Ok(checkpoint)
}

fn position_of(
    Files {
        done,
        current,
        place,
    }: Files,
) -> FilesPosition {
    let seen = |file: &KnownFile| {
        SeenFile::unread(Checksum {
            bytes: file.bytes,
            checksum: file.checksum,
        })
    };
    let done = done.iter().filter(|file| file.bytes > 0);
    let done = done.map(|file| {
        (
            file.name.clone(),
            SeenFile {
                read_bytes: Some(file.bytes),
                ..seen(file)
            },
        )
    });
    // Until it has had a row it is as good as new.
    let current = (place.rows > 0).then(|| {
        let under_way = SeenFile {
            rows: place.rows,
            text: place.text,
            is_under_way: true,
            ..seen(&current)
        };
        (current.name, under_way)
    });
    FilesPosition {
        files: done.chain(current).collect(),
        clocks: place.clocks,
        ..FilesPosition::default()
    }
}

/// The flags that a job in format 1 began with, none of which could change.
pub(crate) struct OldFlags<'a>(pub &'a BTreeMap<String, Vec<String>>);

impl OldFlags<'_> {
    fn for_side(&self, side: Side, option: &str) -> Option<&Vec<String>> {
        [side.option(option), option.to_owned()]
            .iter()
            .find_map(|name| self.0.get(&name.replace('_', "-")))
    }

    /// The options that a side was read with. Kafka's settings were never stored, so they are those of `now`.
    #[cfg_attr(not(feature = "kafka"), expect(unused_variables))]
    pub fn read_options(&self, side: Side, now: &ReadOptions) -> Result<ReadOptions> {
        let mut options = ReadOptions::new();
        #[cfg(feature = "kafka")]
        options.kafka.clone_from(&now.kafka);
        for option in READ_OPTIONS {
            if let Some(values) = self.for_side(side, option.name) {
                options = options.set(option.name, &values.join(","))?;
            }
        }
        Ok(options)
    }

    /// With the lengths that it had, since the finest of them is its tick.
    pub fn join_options(&self, mut now: JoinOptions) -> JoinOptions {
        for option in ["sorted", "lateness", "max_jump"] {
            now = now.without(option);
            for side in Side::BOTH {
                now = match self.for_side(side, option) {
                    Some(values) => now.with(&side.option(option), values.clone()),
                    None => now.without(&side.option(option)),
                };
            }
        }
        now
    }
}
