//! Growing files of text: their first types, their places, and reading one of them on.
//!
//! A row counts once its line has ended, since the writer may be in the middle of it. A last line without a line break
//! is read only when the caller says that the file is complete.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;

use super::listing::Found;
use crate::source::error::{ReadError, cannot_read};
use crate::source::format::text::growing::{GrowingText, PlacedRecords};
use crate::source::format::text::records::{Pace, Records};
use crate::source::input::TextInput;
use crate::source::position::{Sample, SeenFile, TextPlace};
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::guess::Guess;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::{Depth, Inference};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::{Header, Rows};
use crate::source::schema::saved_types::ColumnTypes;
use crate::source::schema::type_options::TypeOptions;
use crate::source::store::held_file::HeldFile;

/// The file as it is now. Once it has been at rest for a while, its last line counts.
pub(super) fn text_of(found: &Found, is_last_turn: bool) -> Result<GrowingText> {
    GrowingText::new(
        &found.file,
        found.with_open(|held| Ok(held.clone()))?,
        !is_last_turn && !found.is_at_rest(),
    )
}

/// The bytes up to the end of the first row. `None` if there is no row yet.
pub(super) fn first_row_of(
    input: &Arc<TextInput>,
    found: &Found,
    held: &HeldFile,
    is_last_turn: bool,
) -> Result<Option<u64>> {
    let text = GrowingText::new(
        &found.file,
        held.clone(),
        !is_last_turn && !found.is_at_rest(),
    )?;
    let mut rows = text.head_records(input, None, &[])?;
    Ok(rows.skip_row()?.then(|| rows.place().byte))
}

/// The first place at or below a line, or else the end.
pub(super) fn place_at_line(
    input: &Arc<TextInput>,
    found: &Found,
    line: usize,
) -> Result<TextPlace> {
    let mut rows = text_of(found, false)?.records_at(input, None, &[])?;
    while rows.records.buffer.line < line && rows.skip_row()? {}
    Ok(rows.place())
}

/// The place at which the file ended when it had so many bytes.
pub(super) fn place_after_bytes(
    input: &Arc<TextInput>,
    found: &Found,
    bytes: u64,
) -> Result<TextPlace> {
    let mut rows = GrowingText {
        bytes,
        ..text_of(found, true)?
    }
    .records_at(input, None, &[])?;
    while rows.skip_row()? {}
    Ok(rows.place())
}

/// How a job's first run looks for the types.
pub(super) struct FirstTypes {
    pub is_last_turn: bool,
    /// JSON is read to its end, since any row may bring a field. Otherwise only the head of each file is.
    pub finds_all_fields: bool,
}

impl FirstTypes {
    /// The types, and the columns in the first header.
    ///
    /// # Errors
    ///
    /// With [`ReadError::TooEarly`] if there is no row yet, and the options do not give the types.
    pub fn of(
        &self,
        input: &Arc<TextInput>,
        files: &[Found],
    ) -> Result<(Arc<ReadSchema>, Vec<String>)> {
        let (mut inference, mut names) = (input.inference(), Vec::new());
        // Of a log and its rotated files, only some may have the header.
        let has_header = |found: &&Found| {
            let rows = text_of(found, self.is_last_turn)
                .and_then(|text| text.head_records(input, None, &[]));
            rows.is_ok_and(|rows| {
                rows.records
                    .header
                    .line
                    .map(|_| names = rows.records.header.names)
                    .is_some()
            })
        };
        _ = files.iter().find(has_header);
        for found in files {
            let text = text_of(found, self.is_last_turn)?;
            let mut rows = text.head_records(input, None, &names)?.records;
            if self.finds_all_fields && rows.header.delimiter.is_none() {
                rows = text.records_at(input, None, &names)?.records;
            }
            inference.read(&rows.header.clone(), &mut rows, Depth::Sample)?;
        }
        let roles = &input.types.roles;
        let compared = Vec::from_iter(roles.compared.iter().chain(roles.parts_of_times()).cloned());
        let is_declared = !input.types.declared.is_empty()
            && compared
                .iter()
                .all(|name| input.types.declared_kind(name).is_some());
        if inference.rows == 0 && !is_declared && !self.is_last_turn {
            return Err(ReadError::TooEarly(input.name.clone()).into());
        }
        if !inference.has_columns() {
            // JSON Lines without a row names no columns, so it gets those that are declared or compared.
            let names = if is_declared { Vec::new() } else { compared };
            inference.start_input(&Header {
                input: input.name.clone(),
                names,
                ..Header::default()
            });
        }
        Ok((inference.decide(Seen::FirstRows, &input.report)?, names))
    }
}

/// The types that a job in format 1 has had in each of its runs, and the columns in the sample's header.
pub(super) fn types_of_sample(
    input: &Arc<TextInput>,
    sample: &Sample,
) -> Result<(ColumnTypes, Vec<String>)> {
    let bytes = Box::new(Cursor::new(sample.bytes.clone()));
    let mut records = Records::open(
        input,
        &input.name,
        &sample.about.folders,
        bytes,
        Pace::Stored,
    )?;
    let fixed = TypeOptions {
        widens: false,
        ..TypeOptions::new(&input.options)?
    };
    let (mut inference, header) = (
        Inference::new(&input.name, Arc::new(fixed)),
        records.header.clone(),
    );
    inference.read(&header, &mut records, Depth::Sample)?;
    let seen = if sample.about.is_all {
        Seen::AllRows
    } else {
        Seen::FirstRows
    };
    Ok((
        inference.decide(seen, &input.report)?.saved.clone(),
        header.names,
    ))
}

/// Why the reading of a file has stopped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stopped {
    WithMore,
    AtItsEnd,
    /// The rest is half a line, or a compressed stream that breaks off.
    BeforeItsEnd,
    /// The next row needs wider types.
    Outgrown,
    /// It was emptied or replaced, so the rest of it is elsewhere.
    Rewritten,
}

/// One file on its way into batches.
pub(super) struct TextReading {
    text: GrowingText,
    rows: PlacedRecords,
    /// Where the reading began.
    first_byte: u64,
    pub seen: SeenFile,
}

impl TextReading {
    /// `names` are the columns of a file without a header. If this one has a header, they become its own.
    pub fn open(
        input: &Arc<TextInput>,
        text: GrowingText,
        seen: SeenFile,
        names: &mut Vec<String>,
    ) -> Result<Self> {
        let rows = text.records_at(input, seen.text.as_ref(), names)?;
        if rows.records.header.line.is_some() {
            names.clone_from(&rows.records.header.names);
        }
        Ok(Self {
            first_byte: rows.place().byte,
            text,
            rows,
            seen,
        })
    }

    pub fn header(&self) -> &Header {
        &self.rows.records.header
    }

    /// Fills the converter's batch. Its rows are good even if this fails.
    pub fn convert(&mut self, converter: &mut Converter) -> Result<Stopped> {
        let (held, records) = (&self.text.held, &mut self.rows.records);
        let stopped = loop {
            match converter.convert(records) {
                Ok(Stop::Full) => break Stopped::WithMore,
                Ok(Stop::Outgrown) => break Stopped::Outgrown,
                Ok(Stop::Pending) => match records.wait() {
                    Ok(()) => {}
                    Err(_) if held.was_rewritten() => break Stopped::Rewritten,
                    Err(_) if held.breaks_off() => break Stopped::BeforeItsEnd,
                    Err(error) => return Err(error),
                },
                Ok(Stop::End)
                    if self.text.bytes < held.size
                        || held.breaks_off()
                        || !records.buffer.unread().is_empty() =>
                {
                    break Stopped::BeforeItsEnd;
                }
                Ok(Stop::End) => break Stopped::AtItsEnd,
                Err(error) => return Err(error),
            }
        };
        records.tell();
        Ok(stopped)
    }

    /// Moves the place past a batch.
    pub fn advance(&mut self, batch: Option<&RecordBatch>, stopped: Stopped) -> Result<()> {
        let (place, held, seen) = (self.rows.place(), &self.text.held, &mut self.seen);
        seen.rows += batch.map_or(0, RecordBatch::num_rows) as u64;
        seen.is_under_way = matches!(
            stopped,
            Stopped::WithMore | Stopped::Outgrown | Stopped::Rewritten
        );
        seen.read_bytes = (stopped == Stopped::AtItsEnd).then_some(held.size);
        // Only what has been read must stay as it is, so that a line below it can still be mended.
        let is_all_read = stopped == Stopped::AtItsEnd || held.is_compressed;
        let known_bytes = if is_all_read {
            held.size
        } else {
            place.byte.min(self.text.bytes)
        };
        match held.by_ends(known_bytes.max(seen.content.bytes)) {
            Ok(content) => seen.content = content.unwrap_or(seen.content),
            Err(_) if held.was_rewritten() => {}
            Err(error) => return Err(cannot_read(&self.text.file.name, error)),
        }
        // Until a file has a row, its dialect may not be known, so the next reading looks for it anew.
        if place.byte > self.first_byte {
            seen.text = Some(place);
        }
        Ok(())
    }

    /// A quote that never closes makes one row of all the lines below it, and that row never ends.
    pub fn open_quote(&self) -> Option<Guess> {
        let buffer = &self.rows.records.buffer;
        (memchr::memchr_iter(b'\n', buffer.unread()).count() > 1).then(|| {
            let finding = format!(
                "a quote in line {} has not closed, so the lines below it wait",
                buffer.line
            );
            Guess::warning(
                "open quote",
                finding,
                "if that line is torn, mend it; if quotes are plain text here, give `quote` none",
            )
        })
    }

    pub fn breaks_off(&self) -> bool {
        self.text.held.breaks_off()
    }
}
