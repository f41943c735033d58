//! Text files that are all there, so that their types can rest on every cell.
//!
//! They are read through when the table is opened, and again for each scan. Every later reading gives the very bytes
//! of the first, or fails, so no cell can turn up that the types were not made for.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::Result;

use super::records::{Pace, Records};
use crate::source::error::cannot_read;
use crate::source::input::TextInput;
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::Depth;
use crate::source::schema::read_schema::{Manner, ReadSchema};
use crate::source::schema::record::{Header, Rows};
use crate::source::store::bytes::decompressed;
use crate::source::store::fingerprint::Fingerprint;
use crate::source::store::listing::DataFile;

/// The rows that are converted at a time, when they are only checked.
const CHECKED_AT_ONCE: usize = 1024;

#[derive(Debug)]
pub(crate) struct WholeFile {
    file: DataFile,
    /// Of the file as it was first read.
    fingerprint: Fingerprint,
    has_been_read: bool,
    /// The lines at which the rows start that are set aside.
    set_aside: BTreeSet<usize>,
}

impl WholeFile {
    pub fn new(file: DataFile) -> Self {
        Self {
            file,
            fingerprint: Fingerprint::default(),
            has_been_read: false,
            set_aside: BTreeSet::new(),
        }
    }

    pub fn records(&self, input: &Arc<TextInput>) -> Result<Records> {
        let DataFile {
            name, partitions, ..
        } = &self.file;
        let plain = self.file.open().and_then(|opened| {
            decompressed(match self.has_been_read {
                true => Box::new(self.fingerprint.verify(opened)),
                false => Box::new(self.fingerprint.record(opened)),
            })
        });
        let (plain, _) = plain.map_err(|error| cannot_read(name, error))?;
        let mut records = Records::open(input, name, partitions, plain, Pace::Stored)?;
        records.set_aside.clone_from(&self.set_aside);
        Ok(records)
    }
}

/// The types of the files, and in words how the first is laid out. Any bad rows are set aside now.
pub(crate) fn types_of_whole(
    input: &Arc<TextInput>,
    files: &mut [WholeFile],
) -> Result<(Arc<ReadSchema>, String)> {
    let found = read_through(input, files)?;
    if input.types.sets_bad_rows_aside {
        set_bad_rows_aside(input, files, &found.0)?;
        // The other cells of a row that is set aside have no say in the types.
        if files.iter().any(|file| !file.set_aside.is_empty()) {
            return read_through(input, files);
        }
    }
    Ok(found)
}

fn read_through(
    input: &Arc<TextInput>,
    files: &mut [WholeFile],
) -> Result<(Arc<ReadSchema>, String)> {
    let mut inference = input.inference();
    let mut description = None;
    for file in &mut *files {
        let mut records = file.records(input)?;
        inference.read(&records.header.clone(), &mut records, Depth::AllRows)?;
        records.tell();
        description.get_or_insert_with(|| records.to_string());
        file.has_been_read = true;
    }

    // JSON Lines without a row names no columns, so it gets those that its join compares.
    let is_json = input.options.input_format.as_deref() == Some("jsonl")
        || [".json", ".ndjson"]
            .iter()
            .any(|ending| files[0].file.name.contains(ending));
    if is_json && inference.rows == 0 {
        let roles = &input.types.roles;
        let names = roles
            .compared
            .iter()
            .chain(roles.parts_of_times())
            .cloned()
            .collect();
        inference.start_input(&Header {
            names,
            ..Header::default()
        });
    }
    Ok((
        inference.decide(Seen::AllRows, &input.report)?,
        description.unwrap_or_default(),
    ))
}

/// Converts every cell once, so that the same rows are set aside whichever columns a query reads, and however often.
fn set_bad_rows_aside(
    input: &Arc<TextInput>,
    files: &mut [WholeFile],
    types: &Arc<ReadSchema>,
) -> Result<()> {
    // The readings for keys refuse no cell, and would warn of keys that no join may have.
    let is_checked = |place: &usize| {
        !matches!(
            types.columns[*place].manner,
            Manner::Watched | Manner::TextKey
        )
    };
    let checked = Vec::from_iter((0..types.columns.len()).filter(is_checked));
    let mut converter = Converter::new(types, &checked, CHECKED_AT_ONCE, &input.report)?;
    for file in files {
        let mut records = file.records(input)?;
        converter.start_input(&records.header);
        loop {
            match converter.convert(&mut records)? {
                Stop::Full => _ = converter.finish()?,
                Stop::Pending => records.wait()?,
                Stop::End | Stop::Outgrown => break,
            }
        }
        file.set_aside = records.set_aside;
    }
    Ok(())
}
