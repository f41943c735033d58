//! Text files that grow between runs: where their types come from, and how a run finds its place in one.
//!
//! Every run must read a file in the same way, however much it has grown. So the types rest on a sample that the
//! checkpoint keeps, and a file's dialect on its *head*, whose length the position keeps.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;

use datafusion::common::Result;

use super::buffer::{Buffer, LONGEST_ROW};
use super::decoding::Decoded;
use super::records::{Pace, Records};
use crate::source::error::{ReadError, cannot_read};
use crate::source::input::TextInput;
use crate::source::position::{Sample, SampleFacts, TextPlace};
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::{Depth, Inference};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::store::bytes::{Bytes, decompressed, peek};
use crate::source::store::fingerprint::Unshrunk;
use crate::source::store::growing::{GrowingFile, GrowingFiles};
use crate::source::store::listing::DataFile;

/// About so much of a file's start gives its layout, and the first file's gives the types.
const HEAD_BYTES: u64 = 1 << 18;
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

/// The types of the files, and the sample that they rest on. `earlier` is the first run's, if this is not it.
///
/// # Errors
///
/// With [`ReadError::TooEarly`] if there are too few rows yet, and if a file has other columns than the sample.
pub(crate) fn types_of_growing(
    input: &Arc<TextInput>,
    files: &GrowingFiles,
    earlier: Option<Sample>,
) -> Result<(Arc<ReadSchema>, Sample)> {
    let sample = earlier.map_or_else(|| take_sample(input, &files.unread), Ok)?;
    let seen = if sample.about.is_all {
        Seen::AllRows
    } else {
        Seen::FirstRows
    };
    let types = see_sample(input, &input.name, &sample)?.decide(seen, &input.report)?;

    let as_set = |names: &[String]| {
        let mut names = Vec::from_iter(names.iter().map(|name| name.to_lowercase()));
        names.sort();
        names
    };
    let is_under_way = files.start.text.is_some();
    for file in files.unread.iter().skip(is_under_way.into()) {
        let header = records_in(input, &file.file, head_of(file, None)?)?.header;
        let (name, now, first) = (header.input, header.names, types.header.names.clone());
        if !now.is_empty() && !first.is_empty() && as_set(&now) != as_set(&first) {
            return Err(ReadError::ColumnsChanged { name, now, first }.into());
        }
    }
    Ok((types, sample))
}

/// The head of the first file that gives the types of all columns that the join computes with.
fn take_sample(input: &Arc<TextInput>, files: &[GrowingFile]) -> Result<Sample> {
    let roles = &input.types.roles;
    let needed = BTreeSet::from_iter(roles.computed_with().chain(roles.parts_of_times()).cloned());
    let needed = Vec::from_iter(needed);
    let (mut most_rows, mut best) = (0, Sample::default());
    for file in files {
        let about = SampleFacts {
            folders: file.file.partitions.clone(),
            is_all: false,
        };
        let sample = Sample {
            bytes: head_of(file, None)?,
            about,
        };
        let inference = see_sample(input, &file.file.name, &sample)?;
        let is_as_long_as_allowed = sample.bytes.len() as u64 >= HEAD_BYTES && inference.rows > 0;
        if is_as_long_as_allowed || inference.knows_types_of(&needed) {
            return Ok(sample);
        }
        if inference.rows > most_rows || best.bytes.is_empty() {
            (most_rows, best) = (inference.rows, sample);
        }
    }

    // No head gives them all. Waiting helps only if the head that would be taken can still grow.
    let is_only_head = files.len() == 1 || most_rows == 0;
    if is_only_head && files.iter().any(|file| file.may_grow) {
        return Err(ReadError::TooEarly {
            name: input.name.clone(),
            columns: needed,
        }
        .into());
    }
    best.about.is_all = is_only_head;
    Ok(best)
}

fn see_sample(input: &Arc<TextInput>, name: &str, sample: &Sample) -> Result<Inference> {
    let bytes = Box::new(Cursor::new(sample.bytes.clone()));
    let mut records = Records::open(input, name, &sample.about.folders, bytes, Pace::Stored)?;
    let mut inference = input.inference();
    inference.read(&records.header.clone(), &mut records, Depth::Sample)?;
    Ok(inference)
}

fn records_in(input: &Arc<TextInput>, file: &DataFile, head: Vec<u8>) -> Result<Records> {
    Records::open(
        input,
        &file.name,
        &file.partitions,
        Box::new(Cursor::new(head)),
        Pace::Stored,
    )
}

/// A file's rows from a place on, or else from its first row, and the length of the head that gave their dialect.
pub(crate) fn records_at(
    input: &Arc<TextInput>,
    file: &GrowingFile,
    place: Option<&TextPlace>,
) -> Result<(Records, u64)> {
    let head = head_of(file, place.map(|place| place.head_bytes))?;
    let head_bytes = head.len() as u64;
    let mut records = records_in(input, &file.file, head)?;
    records.tell();

    let head = &records.buffer;
    let (byte, line) = place.map_or((head.consumed(), head.line), |place| {
        (place.byte, place.line)
    });
    let encoding = place
        .and_then(|place| place.encoding.as_deref())
        .or(head.source.known_encoding());
    let mut buffer = Buffer::new(&file.file.name, text_from(file, byte, encoding)?);
    buffer.dropped = byte;
    buffer.line = line;
    buffer.allows_zero_bytes = head.allows_zero_bytes;
    buffer.may_grow = file.may_grow;
    records.buffer = buffer;
    Ok((records, head_bytes))
}

/// The plain bytes that this run reads, and whether they were compressed.
fn plain(file: &GrowingFile) -> io::Result<(Bytes, bool)> {
    decompressed(Box::new(Unshrunk::new(
        File::open(&file.file.path)?.take(file.known.bytes),
        file.known.bytes,
    )))
}

/// The start of a file: so many bytes, or else about [`HEAD_BYTES`] in whole lines.
fn head_of(file: &GrowingFile, bytes: Option<u64>) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let (mut source, mut head) = (BufReader::new(plain(file)?.0), Vec::new());
        source
            .by_ref()
            .take(bytes.unwrap_or(HEAD_BYTES))
            .read_to_end(&mut head)?;
        if bytes.is_none() {
            let newline = if head.contains(&b'\n') || !head.contains(&b'\r') {
                b'\n'
            } else {
                b'\r'
            };
            // A row may be longer than all that. Of one that is too long, just enough is read to refuse it.
            for _ in 0..2 {
                let mut row = source.by_ref().take(LONGEST_ROW as u64 + 4);
                row.read_until(newline, &mut head)?;
                if row.limit() == 0 {
                    break;
                }
            }
            // In UTF-16, a zero may belong to the line end.
            if !head.len().is_multiple_of(2) && source.fill_buf()?.first() == Some(&0) {
                head.push(0);
            }
        }
        Ok(head)
    };
    read().map_err(|error| cannot_read(&file.file.name, error))
}

/// Only plain UTF-8 can be sought. Any other text is decoded from its start.
fn text_from(file: &GrowingFile, byte: u64, encoding: Option<&str>) -> Result<Decoded> {
    let failed = |error| cannot_read(&file.file.name, error);
    let (source, is_compressed) = plain(file).map_err(failed)?;
    if is_compressed || encoding.is_some_and(|name| name != "UTF-8") {
        let mut text = Decoded::new(&file.file.name, source, encoding, false)?;
        io::copy(&mut text.by_ref().take(byte), &mut io::sink()).map_err(failed)?;
        return Ok(text);
    }

    let has_mark = peek(source, UTF_8_MARK.len()).map_err(failed)?.0 == UTF_8_MARK;
    let start = byte + if has_mark { UTF_8_MARK.len() as u64 } else { 0 };
    let mut opened = File::open(&file.file.path).map_err(failed)?;
    opened.seek(SeekFrom::Start(start)).map_err(failed)?;
    let length = file.known.bytes.saturating_sub(start);
    let rest = Unshrunk::new(opened.take(length), length);
    Ok(Decoded::in_the_middle(Box::new(rest), encoding.is_some()))
}
