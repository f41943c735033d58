//! Opens a text file that grows, at the place where an earlier reading has stopped.
//!
//! Every reading must split a file in the same way, however much it has grown. So its dialect rests on its *head*, whose
//! length the place keeps.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use datafusion::common::Result;

use super::buffer::{Buffer, LONGEST_ROW};
use super::decoding::Decoded;
use super::records::{Pace, Records};
use crate::source::error::cannot_read;
use crate::source::input::TextInput;
use crate::source::position::TextPlace;
use crate::source::schema::record::{Next, Rows};
use crate::source::store::bytes::peek;
use crate::source::store::held_file::HeldFile;
use crate::source::store::listing::DataFile;

/// About so much of a file's start gives its layout.
const HEAD_BYTES: u64 = 1 << 18;
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

/// As much of a file as one reading takes.
pub(crate) struct GrowingText {
    pub file: DataFile,
    pub held: HeldFile,
    /// Of the file as it is stored.
    pub bytes: u64,
    /// If so, a last line without a line break is not a complete row yet.
    pub may_grow: bool,
}

/// The rows of such a file.
pub(crate) struct PlacedRecords {
    pub records: Records,
    head_bytes: u64,
}

impl PlacedRecords {
    /// The place after the last row.
    pub fn place(&self) -> TextPlace {
        let buffer = &self.records.buffer;
        TextPlace {
            byte: buffer.consumed(),
            line: buffer.line,
            head_bytes: self.head_bytes,
            encoding: buffer.source.known_encoding().map(str::to_owned),
        }
    }

    /// Passes over one row, good or bad, and says whether there was one.
    pub fn skip_row(&mut self) -> Result<bool> {
        loop {
            match self.records.next()? {
                Next::Row(_) | Next::Bad(_) => return Ok(true),
                Next::Skipped => {}
                Next::Pending => self.records.wait()?,
                Next::End => return Ok(false),
            }
        }
    }
}

impl GrowingText {
    pub fn new(file: &DataFile, held: HeldFile, may_grow: bool) -> Result<Self> {
        let bytes = match may_grow && !held.is_compressed {
            true => held
                .whole_lines()
                .map_err(|error| cannot_read(&file.name, error))?,
            false => held.size,
        };
        Ok(Self {
            file: file.clone(),
            held,
            bytes,
            may_grow,
        })
    }

    /// The rows from a place on, or else from the first. A log that is begun anew may lack its header, and then has
    /// the columns in `names`.
    pub fn records_at(
        &self,
        input: &Arc<TextInput>,
        place: Option<&TextPlace>,
        names: &[String],
    ) -> Result<PlacedRecords> {
        let mut head = self.head_records(input, place.map(|place| place.head_bytes), names)?;
        let read = &head.records.buffer;
        let (byte, line) = place.map_or((read.consumed(), read.line), |place| {
            (place.byte, place.line)
        });
        let encoding = place
            .and_then(|place| place.encoding.as_deref())
            .or(read.source.known_encoding());
        let mut buffer = Buffer::new(&self.file.name, self.text_from(byte, encoding)?);
        buffer.dropped = byte;
        buffer.line = line;
        buffer.allows_zero_bytes = read.allows_zero_bytes;
        buffer.marks_bad_bytes = read.marks_bad_bytes;
        buffer.may_grow = self.may_grow;
        head.records.buffer = buffer;
        Ok(head)
    }

    /// The rows of just its head, which is so many bytes long if that is given.
    pub fn head_records(
        &self,
        input: &Arc<TextInput>,
        bytes: Option<u64>,
        names: &[String],
    ) -> Result<PlacedRecords> {
        let DataFile {
            name, partitions, ..
        } = &self.file;
        let head = self.head(bytes).map_err(|error| cannot_read(name, error))?;
        let head_bytes = head.len() as u64;
        let mut records = Records::open(
            input,
            name,
            partitions,
            Box::new(Cursor::new(head)),
            Pace::Stored,
        )?;
        records.name_columns(names);
        Ok(PlacedRecords {
            records,
            head_bytes,
        })
    }

    /// So many bytes, or else about [`HEAD_BYTES`] in whole lines.
    fn head(&self, bytes: Option<u64>) -> io::Result<Vec<u8>> {
        let (mut source, mut head) = (
            BufReader::new(self.held.plain_so_far(self.bytes)?),
            Vec::new(),
        );
        source
            .by_ref()
            .take(bytes.unwrap_or(HEAD_BYTES))
            .read_to_end(&mut head)?;
        if bytes.is_some() {
            return Ok(head);
        }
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
                return Ok(head);
            }
        }
        // In UTF-16, a zero may belong to the line end.
        let rest = source.fill_buf()?;
        if !head.len().is_multiple_of(2) && rest.first() == Some(&0) {
            head.push(0);
        } else if rest.is_empty()
            && self.held.is_compressed
            && (self.may_grow || self.held.breaks_off())
            && head.last() != Some(&0)
        {
            head.truncate(memchr::memrchr(newline, &head).map_or(0, |last| last + 1));
        }
        Ok(head)
    }

    /// Only plain UTF-8 can be sought. Any other text is decoded from its start.
    fn text_from(&self, byte: u64, encoding: Option<&str>) -> Result<Decoded> {
        let failed = |error| cannot_read(&self.file.name, error);
        let source = match self.may_grow {
            true => self.held.plain_so_far(self.bytes),
            false => self.held.plain(self.bytes),
        };
        let source = source.map_err(failed)?;
        if self.held.is_compressed || encoding.is_some_and(|name| name != "UTF-8") {
            let mut text = Decoded::new(&self.file.name, source, encoding, false)?;
            io::copy(&mut text.by_ref().take(byte), &mut io::sink()).map_err(failed)?;
            return Ok(text);
        }
        let has_mark = peek(source, UTF_8_MARK.len()).map_err(failed)?.0 == UTF_8_MARK;
        let start = byte + if has_mark { UTF_8_MARK.len() as u64 } else { 0 };
        Ok(Decoded::in_the_middle(
            self.held.stored(start..self.bytes),
            encoding.is_some(),
        ))
    }
}
