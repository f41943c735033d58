//! The part of looking keys up that an input's own task can do.
//!
//! While a side has shown few keys, each gets a small code, and the join needs only a list to turn
//! that into its id. Past that, each gets its hash.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};
use datafusion::common::Result;

use super::bits::{HashSeed, Key, KeyHash, KeyReader, encoded, has_plain_bits, read_keys};
use super::common_type::values_of;
use super::ids::KeyIds;
use super::part::KeyPart;

/// The keys that have codes take no more memory than this, and a batch's.
const MOST_CODED_BYTES: usize = 4 << 20;

/// All the tasks of one side share it.
#[derive(Debug)]
pub(crate) struct KeyHasher {
    seed: HashSeed,
    most_codes: usize,
    /// `None` once there were too many keys.
    codes: Mutex<Option<KeyIds>>,
}

impl KeyHasher {
    pub fn new(seed: HashSeed, most_codes: usize) -> Self {
        Self {
            seed,
            most_codes,
            codes: Mutex::new(Some(KeyIds::default())),
        }
    }

    /// Whether these keys must go through [`encode`](Self::encode) before they are hashed.
    pub fn must_encode(parts: &[KeyPart]) -> bool {
        let is_plain = |data_type: &DataType| has_plain_bits(data_type) && !data_type.is_floating();
        match parts {
            [] => false,
            [only] => only.nulls_equal || !is_plain(values_of(&only.data_type)),
            _ => true,
        }
    }

    /// Any keys as one binary column, in which NULL is a value like any other.
    pub fn encode(columns: &[ArrayRef]) -> Result<ArrayRef> {
        encoded(&columns.iter().map(with_one_zero).collect::<Vec<_>>())
    }

    /// The code or hash of each row.
    pub fn hash(&self, keys: &ArrayRef) -> Result<UInt32Array> {
        let mut hashes = Vec::with_capacity(keys.len());
        let mut shared = self.codes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(codes) = shared.as_mut() {
            codes.assign(keys, &mut hashes)?;
            shared.take_if(|codes| {
                codes.len() > self.most_codes || codes.heap_bytes() > MOST_CODED_BYTES
            });
        } else {
            drop(shared);
            read_keys(
                keys,
                Hash {
                    seed: &self.seed,
                    hashes: &mut hashes,
                },
            )?;
        }
        Ok(hashes.into())
    }
}

struct Hash<'a> {
    seed: &'a HashSeed,
    hashes: &'a mut Vec<KeyHash>,
}

impl KeyReader for Hash<'_> {
    fn read<'a>(self, rows: usize, key_at: impl Fn(usize) -> Key<'a>) {
        self.hashes
            .extend((0..rows).map(|row| self.seed.hash(key_at(row))));
    }
}

/// Keys are compared by their bits, and floats have two zeros.
fn with_one_zero(column: &ArrayRef) -> ArrayRef {
    macro_rules! unify {
        ($float:ty) => {{
            let zero = <$float as arrow::datatypes::ArrowPrimitiveType>::Native::default();
            Arc::new(
                column
                    .as_primitive::<$float>()
                    .unary::<_, $float>(|float| float + zero),
            )
        }};
    }
    match column.data_type() {
        DataType::Float64 => unify!(Float64Type),
        DataType::Float32 => unify!(Float32Type),
        DataType::Float16 => unify!(Float16Type),
        _ => Arc::clone(column),
    }
}
