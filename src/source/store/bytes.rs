//! Streams of bytes: looking ahead in one, undoing its compression, and copying it to a temporary file.
//!
//! Compression is known by the first bytes and not by a name, since a pipe has none.

use std::io::{self, Cursor, Read};

use datafusion::common::Result;

use super::listing::DataFile;
use super::scratch::Scratch;
use crate::source::error::cannot_read;

pub(crate) type Bytes = Box<dyn Read + Send>;

/// The first bytes, and the whole stream again. It waits for no more than `count`.
pub(crate) fn peek(mut bytes: Bytes, count: usize) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    bytes.by_ref().take(count as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// By the first bytes of a stream.
pub(crate) fn is_compressed(start: &[u8]) -> bool {
    matches!(
        start,
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]
    )
}

/// The plain bytes, and whether they were compressed.
pub(crate) fn decompressed(bytes: Bytes) -> io::Result<(Bytes, bool)> {
    let (head, bytes) = peek(bytes, 4)?;
    Ok(match head[..] {
        _ if !is_compressed(&head) => (bytes, false),
        [0x1f, ..] => (Box::new(flate2::read::MultiGzDecoder::new(bytes)), true),
        _ => (Box::new(zstd::Decoder::new(bytes)?), true),
    })
}

/// A file's plain bytes, and whether they were compressed.
pub(crate) fn plain_bytes(file: &DataFile) -> Result<(Bytes, bool)> {
    file.open()
        .and_then(|opened| decompressed(Box::new(opened)))
        .map_err(|error| cannot_read(&file.name, error))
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
