//! Live text: types from the first rows, and then batches of whatever has arrived.
//!
//! The first types are decided once. Usually that is when the first rows come. But if the pipe stays silent and the user has
//! declared them, another thread decides them meanwhile, and the rows must then fit.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};

use super::records::{Pace, Records};
use crate::columnar::footprint;
use crate::exec::Replan;
use crate::source::error::ReadError;
use crate::source::input::TextInput;
use crate::source::schema::convert::converter::{BATCH_BYTES, Converter, Stop};
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::Depth;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::{Header, Rows};
use crate::source::store::bytes::Bytes;

/// The meeting point of the thread that waits for the first rows and of the one that may give up on them.
pub(crate) struct LiveTypes {
    input: Arc<TextInput>,
    /// The header may come long before the first row.
    header: OnceLock<Header>,
    decided: OnceLock<Arc<ReadSchema>>,
}

impl LiveTypes {
    pub fn new(input: Arc<TextInput>) -> Self {
        Self {
            input,
            header: OnceLock::new(),
            decided: OnceLock::new(),
        }
    }

    /// Whether the options give the types of all that is known to be compared.
    pub fn are_declared(&self) -> bool {
        let types = &self.input.types;
        let mut compared = types
            .roles
            .compared
            .iter()
            .chain(types.roles.parts_of_times());
        !types.declared.is_empty() && compared.all(|name| types.declared_kind(name).is_some())
    }

    /// The header's columns if it has come, as text where no type is declared. Else the declared ones.
    pub fn decide_without_rows(&self) -> Result<Arc<ReadSchema>> {
        let mut header = self.header.get().cloned().unwrap_or_default();
        if header.names.is_empty() {
            header.input.clone_from(&self.input.name);
            header.names.clone_from(&self.input.options.columns);
        }
        let mut inference = self.input.inference();
        inference.start_input(&header);
        let declared = inference.decide(Seen::FirstRows, &self.input.report)?;
        Ok(Arc::clone(self.decided.get_or_init(|| declared)))
    }

    /// The types that the first rows show, unless the join has begun with others. It leaves the rows to be read again.
    fn decide(&self, records: &mut Records) -> Result<Arc<ReadSchema>> {
        let types = &self.input.types;
        let header = self.header.get_or_init(|| records.header.clone());
        let is_declared = |name: &String| types.declared_kind(name).is_some();
        let depth = match &header.names[..] {
            // `schema` lists the fields of JSON, so no row has anything to add.
            [] if !types.declared.is_empty() => None,
            names if header.delimiter.is_some() && names.iter().all(is_declared) => {
                Some(Depth::Arrived)
            }
            _ => Some(Depth::FirstRow),
        };
        let mut inference = self.input.inference();
        records.buffer.hold();
        match depth {
            Some(depth) => inference.read(header, records, depth)?,
            None => inference.start_input(header),
        }
        records.buffer.rewind();

        let is_empty = inference.rows == 0 && records.buffer.ended;
        let seen = if is_empty {
            Seen::AllRows
        } else {
            Seen::FirstRows
        };
        let shown = inference.decide(seen, &self.input.report)?;
        let decided = self.decided.get_or_init(|| Arc::clone(&shown));
        match shown
            .names
            .list
            .iter()
            .find(|name| decided.names.find(name, &[]).is_none())
        {
            Some(unknown) => {
                Err(ReadError::BegunWithout(self.input.name.clone(), unknown.clone()).into())
            }
            None => Ok(Arc::clone(decided)),
        }
    }
}

/// Each item is all that one read of the pipe has brought.
pub(crate) struct LiveText {
    pub read_schema: Arc<ReadSchema>,
    records: Records,
    converter: Converter,
    /// The rows before a bad one are passed on first.
    failure: Option<DataFusionError>,
}

impl LiveText {
    /// Waits for the first row, unless the options give the types.
    pub fn open(bytes: Bytes, types: &LiveTypes, batch_size: usize) -> Result<Self> {
        let input = &types.input;
        let mut records = Records::open(input, &input.name, &[], bytes, Pace::Live)?;
        records.tell();
        let read_schema = types.decide(&mut records)?;
        let mut converter = Converter::of_all(&read_schema, batch_size, &input.report)?;
        converter.start_input(&records.header);
        Ok(Self {
            read_schema,
            records,
            converter,
            failure: None,
        })
    }

    /// The rows from here on are read in other types.
    pub fn retype(&mut self, read_schema: &Arc<ReadSchema>) -> Result<()> {
        self.converter = self.converter.retyped(read_schema)?;
        Ok(())
    }

    /// Converts the rows that have been read, and waits only if there is none. A little text can stand for very many
    /// cells, so it also stops at the size of a batch.
    fn convert(&mut self, batches: &mut Vec<RecordBatch>) -> Result<()> {
        let mut bytes = 0;
        while bytes < BATCH_BYTES / 2 {
            match self.converter.convert(&mut self.records)? {
                Stop::Full => {
                    batches.extend(self.converter.finish()?);
                    bytes += batches.last().map_or(0, |batch| footprint(batch.columns()));
                }
                Stop::Pending if self.converter.rows == 0 && batches.is_empty() => {
                    self.records.wait()?
                }
                Stop::Pending => break,
                Stop::Outgrown => return Err(Replan::error()),
                Stop::End => return self.converter.end(),
            }
        }
        Ok(())
    }
}

impl Iterator for LiveText {
    type Item = Result<Vec<RecordBatch>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batches = Vec::new();
        if self.failure.is_none() {
            self.failure = self.convert(&mut batches).err();
            self.records.tell();
        }
        match self.converter.finish() {
            Ok(rest) => batches.extend(rest),
            Err(error) => self.failure = Some(error),
        }
        match batches.is_empty() {
            true => self.failure.take().map(Err),
            false => Some(Ok(batches)),
        }
    }
}
