//! The last step in preparing a batch, after any sort: its keys are made one column, and hashed.
//!
//! This runs in the input's own task, to take work off the engine's single thread. Both sides hash with the same seed,
//! since the engine looks their keys up in one table.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use datafusion::common::Result;

use super::layout::{ColumnRole, Layout};
use crate::columnar::{HashSeed, KeyHasher, KeyIds, KeyPart};
use crate::joiner::KeyId;
use crate::spec::Side;

/// Adds columns to the batches of one side, and reads them again for the engine.
#[derive(Debug)]
pub(crate) struct HashedKeys {
    side: Side,
    hasher: KeyHasher,
    /// The places of the keys' parts.
    parts: Vec<usize>,
    /// The parts are put together in an added column. Otherwise there is just one, or none.
    encodes: bool,
    schema: SchemaRef,
}

impl HashedKeys {
    pub(crate) fn new(
        side: Side,
        layout: &Layout,
        keys: &[KeyPart],
        seed: HashSeed,
        most_codes: usize,
    ) -> Self {
        let parts: Vec<_> = (0..keys.len())
            .map(|index| layout.place(ColumnRole::Key(index)))
            .collect();
        let encodes = KeyHasher::must_encode(keys);

        let mut fields = layout.schema.fields().to_vec();
        fields.extend(encodes.then(|| Field::new("EncodedKey", DataType::Binary, true).into()));
        fields.push(Field::new("KeyHash", DataType::UInt32, true).into());
        Self {
            side,
            hasher: KeyHasher::new(seed, most_codes),
            parts,
            encodes,
            schema: Arc::new(Schema::new(fields)),
        }
    }

    pub fn add_to(&self, rows: RecordBatch) -> Result<RecordBatch> {
        if self.parts.is_empty() {
            return Ok(rows);
        }
        let keys = self.compared(&rows)?;
        let (hashes, (_, mut columns, _)) = (self.hasher.hash(&keys)?, rows.into_parts());
        columns.extend(self.encodes.then_some(keys));
        columns.push(Arc::new(hashes));
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }

    /// For a join with keys: the one column whose bits are the same for rows of equal keys.
    pub fn compared(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        let parts = self
            .parts
            .iter()
            .map(|place| Arc::clone(rows.column(*place)));
        match self.encodes {
            true => KeyHasher::encode(&Vec::from_iter(parts)),
            false => Ok(Arc::clone(rows.column(self.key_place()))),
        }
    }

    /// Replaces `ids` by the id of each row. A key that is missing gets some id.
    pub(crate) fn number(
        &self,
        rows: &RecordBatch,
        keys: &mut KeyIds,
        ids: &mut Vec<KeyId>,
    ) -> Result<()> {
        ids.clear();
        if self.parts.is_empty() {
            ids.resize(rows.num_rows(), 0);
            return Ok(());
        }
        let hashes = rows
            .column(rows.num_columns() - 1)
            .as_primitive::<UInt32Type>();
        keys.assign_hashed(
            self.side,
            rows.column(self.key_place()),
            hashes.values(),
            ids,
        )
    }

    fn key_place(&self) -> usize {
        if self.encodes {
            self.schema.fields().len() - 2
        } else {
            self.parts[0]
        }
    }
}
