//! What kind of data a stream of bytes holds, and its bytes without compression.

use std::io::{self, Cursor, Read};

use datafusion::common::{Result, exec_err, plan_err};

use super::listing::{DataFile, cannot_read};
use super::scratch::Scratch;
use crate::source::options::read_options::ReadOptions;

pub(crate) type Bytes = Box<dyn Read + Send>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Text,
    Parquet,
    ArrowFile,
    ArrowStream,
    Workbook,
}

/// The first bytes, and the whole stream again. It waits for no more than `count`.
pub(crate) fn peek(mut bytes: Bytes, count: usize) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    bytes.by_ref().take(count as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// The plain bytes, and whether they were compressed.
pub(crate) fn decompressed(bytes: Bytes) -> io::Result<(Bytes, bool)> {
    let (head, bytes) = peek(bytes, 4)?;
    Ok(match head[..] {
        [0x1f, 0x8b, ..] => (Box::new(flate2::read::MultiGzDecoder::new(bytes)), true),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            (Box::new(zstd::Decoder::new(bytes)?), true)
        }
        _ => (bytes, false),
    })
}

pub(crate) fn open(file: &DataFile) -> Result<(Bytes, bool)> {
    file.open()
        .and_then(|opened| decompressed(Box::new(opened)))
        .map_err(|error| cannot_read(&file.name, error))
}

/// The format by the first bytes, since names mislead and pipes have none.
pub(crate) fn format_of(
    name: &str,
    bytes: Bytes,
    options: &ReadOptions,
) -> Result<(Format, Bytes)> {
    let (head, bytes) = peek(bytes, 4).map_err(|error| cannot_read(name, error))?;
    let (head, bytes) = match head == b"ARRO" || head == b"PAR1" {
        true => peek(bytes, 8).map_err(|error| cannot_read(name, error))?,
        false => (head, bytes),
    };
    let found = match head[..] {
        // A header such as `PAR1,PAR2` goes on in printable characters.
        [b'P', b'A', b'R', b'1', ref rest @ ..]
            if rest.is_empty()
                || rest
                    .iter()
                    .any(|byte| *byte < b'\t' || (14..32).contains(byte)) =>
        {
            Format::Parquet
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => Format::ArrowFile,
        [0xff, 0xff, 0xff, 0xff] => Format::ArrowStream,
        [b'P', b'K', 3, 4] => Format::Workbook,
        [0xd0, 0xcf, 0x11, 0xe0] => {
            return exec_err!(
                "{name} is an old or a locked workbook: save it as .xlsx without a password, or as CSV"
            );
        }
        _ => Format::Text,
    };
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase());
    let expected = match (options.input_format.as_deref(), extension.as_deref()) {
        (Some("csv" | "tsv" | "jsonl"), _) => return Ok((Format::Text, bytes)),
        (Some("parquet"), _) | (None, Some("parquet")) if found != Format::Parquet => "Parquet",
        (Some("arrow" | "arrows"), _) | (None, Some("arrow" | "arrows" | "feather" | "ipc"))
            if found == Format::Text =>
        {
            "Arrow IPC"
        }
        (Some("xlsx"), _) if found != Format::Workbook => "a workbook",
        (None | Some("parquet" | "arrow" | "arrows" | "xlsx"), _) => return Ok((found, bytes)),
        (Some(other), _) => {
            return plan_err!(
                "`input_format` is '{other}', but must be csv, jsonl, parquet, arrow or xlsx"
            );
        }
    };
    exec_err!(
        "{name} does not start as {expected} does: it is damaged, or needs another `input_format`"
    )
}

/// Copies a stream to a temporary file, so that it can be read twice, or from its end.
pub(crate) fn spool(
    name: &str,
    partitions: Vec<(String, String)>,
    mut bytes: impl Read,
) -> Result<DataFile> {
    let (mut copy, path) = Scratch::create().map_err(|error| cannot_read(name, error))?;
    io::copy(&mut bytes, &mut copy).map_err(|error| cannot_read(name, error))?;
    Ok(DataFile::copy(name.to_owned(), partitions, path))
}
