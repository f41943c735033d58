//! Opens Arrow IPC so that a false length costs no memory.
//!
//! Arrow's readers allocate whatever a length says before they read. Here each length is first held
//! against the bytes that are really there.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::{root_as_footer, root_as_message};
use datafusion::common::Result;

/// Beyond what zstd, the stronger of the two codecs, can reach.
const MOST_COMPRESSION: i64 = 50_000;
/// Rows of NULL take no bytes, so nothing else bounds them.
const MOST_ROWS: i64 = i32::MAX as i64;
const CONTINUATION: [u8; 4] = [0xff; 4];
const TRAILER: u64 = 10;

fn damaged() -> io::Error {
    io::Error::other("it is cut off or damaged: a length in it does not fit its bytes")
}

pub(crate) fn stream_reader<R: Read>(source: R) -> Result<StreamReader<Frames<R>>, ArrowError> {
    StreamReader::try_new(
        Frames {
            source,
            frame: Cursor::default(),
        },
        None,
    )
}

pub(crate) fn file_reader(mut file: File) -> Result<FileReader<BufReader<File>>, ArrowError> {
    let end = file
        .metadata()?
        .len()
        .checked_sub(TRAILER)
        .ok_or_else(damaged)?;
    let trailer = read_at(&mut file, end, TRAILER)?
        .try_into()
        .map_err(|_| damaged())?;
    let footer_len = read_footer_length(trailer)? as u64;
    let footer = read_at(
        &mut file,
        end.checked_sub(footer_len).ok_or_else(damaged)?,
        footer_len,
    )?;
    let footer = root_as_footer(&footer)
        .ok()
        .filter(|footer| footer.schema().is_some())
        .ok_or_else(damaged)?;

    for block in [footer.dictionaries(), footer.recordBatches()]
        .into_iter()
        .flatten()
        .flatten()
    {
        let [start, header_len, body_len] = [
            block.offset(),
            block.metaDataLength().into(),
            block.bodyLength(),
        ]
        .map(|number| number as u64);
        if header_len < 8 || start.saturating_add(header_len).saturating_add(body_len) > end {
            return Err(damaged().into());
        }
        let header = read_at(&mut file, start, header_len)?;
        let header = &header[if header.starts_with(&CONTINUATION) {
            8
        } else {
            4
        }..];
        check_buffers(header, body_len, |offset| {
            read_at(&mut file, start + header_len + offset, 8)
        })?;
    }
    FileReader::try_new_buffered(file, None)
}

fn read_at(file: &mut File, start: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    append(file, len, &mut bytes).map(|()| bytes)
}

/// Memory grows with what is read, not with `len`.
fn append(source: &mut impl Read, len: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    if source.take(len).read_to_end(bytes)? as u64 == len {
        Ok(())
    } else {
        Err(damaged())
    }
}

/// `prefix_at` gives the eight bytes at an offset in the message's body.
fn check_buffers(
    header: &[u8],
    body_len: u64,
    mut prefix_at: impl FnMut(u64) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    let message = root_as_message(header).map_err(|_| damaged())?;
    let of_dictionary = message
        .header_as_dictionary_batch()
        .and_then(|dictionary| dictionary.data());
    let Some(batch) = message.header_as_record_batch().or(of_dictionary) else {
        return Ok(());
    };
    if !(0..=MOST_ROWS).contains(&batch.length()) {
        return Err(damaged());
    }
    for buffer in batch
        .buffers()
        .into_iter()
        .flatten()
        .filter(|buffer| buffer.length() != 0)
    {
        let (offset, len) = (buffer.offset() as u64, buffer.length() as u64);
        if offset.saturating_add(len) > body_len || (batch.compression().is_some() && len < 8) {
            return Err(damaged());
        }
        if batch.compression().is_some() {
            let unpacked =
                i64::from_le_bytes(prefix_at(offset)?.try_into().map_err(|_| damaged())?);
            if unpacked / MOST_COMPRESSION > buffer.length() {
                return Err(damaged());
            }
        }
    }
    Ok(())
}

/// Passes on each message of a stream once all of it has come.
pub(crate) struct Frames<R> {
    source: R,
    frame: Cursor<Vec<u8>>,
}

impl<R: Read> Frames<R> {
    fn read_frame(&mut self) -> io::Result<()> {
        self.frame.set_position(0);
        let frame = self.frame.get_mut();
        frame.clear();
        if self.source.by_ref().take(1).read_to_end(frame)? == 0 {
            return Ok(());
        }
        append(&mut self.source, 3, frame)?;
        if *frame == CONTINUATION {
            append(&mut self.source, 4, frame)?;
        }
        let header_start = frame.len();
        let header_len = frame.last_chunk().map_or(0, |len| u32::from_le_bytes(*len));
        if header_len == 0 {
            return Ok(());
        }

        append(&mut self.source, header_len.into(), frame)?;
        let body_start = frame.len();
        let body_len = root_as_message(&frame[header_start..])
            .map_err(|_| damaged())?
            .bodyLength() as u64;
        append(&mut self.source, body_len, frame)?;
        let (header, body) = frame[header_start..].split_at(body_start - header_start);
        check_buffers(header, body_len, |offset| {
            Ok(body[offset as usize..][..8].to_vec())
        })
    }
}

impl<R: Read> Read for Frames<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if !into.is_empty() && self.frame.position() == self.frame.get_ref().len() as u64 {
            self.read_frame()?;
        }
        self.frame.read(into)
    }
}
