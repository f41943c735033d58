//! What `timejoin inspect` says of a checkpoint: where each input stands, and what each output holds.
//!
//! It reads only the checkpoint's description, and opens no input or output.

use std::fmt::Write;

use super::format::{Checkpoint, SavedInput};
use crate::sink::{SinkState, Written};
use crate::source::Position;
use crate::source::{FilesPosition, SeenFile};
use crate::spec::{Side, counted};

pub(crate) fn description(checkpoint: &Checkpoint) -> String {
    let Checkpoint {
        number,
        join,
        pairs,
        ..
    } = checkpoint;
    let state = if checkpoint.is_finished {
        "finished"
    } else {
        "not finished"
    };
    let mut text = format!(
        "a checkpoint of the {join} join: save {number}, {state}\npairs: {pairs}\noptions:"
    );
    for (flag, values) in &checkpoint.options {
        match &values[..] {
            [] => _ = write!(text, " --{flag}"),
            [only] if only == "true" => _ = write!(text, " --{flag}"),
            values => values
                .iter()
                .for_each(|value| _ = write!(text, " --{flag} {}", quoted(value))),
        }
    }
    for side in Side::BOTH {
        let input = &checkpoint.inputs[side];
        let [waiting, pending] =
            [&input.waiting, &input.pending].map(|file| file.as_ref().map_or(0, |file| file.rows));
        _ = write!(
            text,
            "\n{side} ({}): {}\n  watermark {}; rows held in the join: {waiting}; rows waiting for their turn: {pending}",
            input.location,
            position(input),
            input.watermark.as_deref().unwrap_or("none")
        );
    }
    for (name, output) in [
        ("output", Some(&checkpoint.output)),
        ("late rows", checkpoint.late.as_ref()),
    ]
    .into_iter()
    .chain(
        checkpoint
            .bad_rows
            .values()
            .map(|state| ("bad rows", Some(state))),
    ) {
        if let Some(output) = output {
            _ = write!(text, "\n{name}: {}", written(output));
        }
    }
    text
}

fn quoted(value: &str) -> String {
    if value.contains(' ') {
        format!("'{value}'")
    } else {
        value.to_owned()
    }
}

fn position(input: &SavedInput) -> String {
    match &input.position {
        None => "nowhere".to_owned(),
        Some(Position::Whole { .. }) => {
            format!(
                "whole, with {} taken",
                counted(
                    input
                        .streams
                        .first()
                        .map_or(0, |stream| stream.rows as usize),
                    "row"
                )
            )
        }
        Some(Position::Files(position)) => place_in(position),
        Some(Position::Topic { offsets, .. }) => {
            let offsets = offsets
                .iter()
                .enumerate()
                .map(|(partition, offset)| format!("{partition}:{offset}"));
            format!("at the offsets {}", Vec::from_iter(offsets).join(","))
        }
    }
}

/// In one file, its line. In several, how many are read, and the place in the one that is under way.
fn place_in(position: &FilesPosition) -> String {
    let files = Vec::from_iter(
        position
            .files
            .iter()
            .filter(|(_, file)| !file.is_passed_over),
    );
    let place = |(name, file): &(&String, &SeenFile)| {
        let of = if name.is_empty() {
            String::new()
        } else {
            format!(" of {name}")
        };
        match &file.text {
            Some(text) => format!("at line {}, byte {}{of}", text.line, text.byte),
            None => format!("after row {}{of}", file.rows),
        }
    };
    if let [only] = &files[..] {
        return place(only);
    }
    let read = files
        .iter()
        .filter(|(_, file)| file.read_bytes.is_some())
        .count();
    let under_way = files
        .iter()
        .find(|(_, file)| file.is_under_way)
        .map(|file| format!(", and {}", place(file)));
    format!(
        "{read} of {} read to the end{}",
        counted(files.len(), "file"),
        under_way.unwrap_or_default()
    )
}

fn written(SinkState { format, written }: &SinkState) -> String {
    match written {
        Written::Stream => format!("{format} on standard output"),
        Written::File(file) => format!("{} bytes of {format} in {}", file.bytes, file.name),
        Written::Folder { files, bytes, .. } => format!(
            "{bytes} bytes of {format} in {}",
            counted(*files as usize, "file")
        ),
        Written::Topic(topic) => format!(
            "topic {}, with the transactional id {}",
            topic.name, topic.transactional_id
        ),
    }
}
