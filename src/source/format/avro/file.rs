//! Avro container files as a table: a [`Sequence`] of one source for each file.
//!
//! A file is a header with its schema, and then blocks that each end in the header's marker. `arrow-avro` takes a file
//! that is cut off for a whole one, and never returns from a block that is longer than its records. So the blocks are
//! told apart here, and it is given one at a time.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_avro::reader::read_header_info;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::columns::{has_union, reader, rows_of};
use super::evolution::{evolved, in_table};
use crate::source::error::cannot_read;
use crate::source::format::sequence::{Part, Sequence, schemas_of};
use crate::source::schema::widen::{widen, with_folder_columns};
use crate::source::store::bytes::{Bytes, plain_bytes};
use crate::source::store::listing::DataFile;
use crate::source::table::{Scan, Source};

const DAMAGED: &str = "it is cut off or damaged";

pub(crate) struct Blocks {
    name: String,
    bytes: BufReader<Bytes>,
    header: Vec<u8>,
    are_changes: bool,
}

impl Blocks {
    pub fn open(name: &str, bytes: Bytes, are_changes: bool) -> Result<Self> {
        let (mut bytes, mut header) = (BufReader::new(bytes), Vec::new());
        let recorded = Recorded {
            bytes: &mut bytes,
            taken: &mut header,
        };
        read_header_info(recorded).map_err(|error| cannot_read(name, error))?;
        Ok(Self {
            header,
            name: name.to_owned(),
            bytes,
            are_changes,
        })
    }

    /// What each block ends with.
    pub fn marker(&self) -> &[u8] {
        &self.header[self.header.len() - 16..]
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.decode(&[], 1)?.schema())
    }

    /// Whether a block may need wider types than the header shows. Only the values tell how many digits one of
    /// Debezium's decimals or times has, and whether one type holds all of a union.
    fn types_follow_values(&self) -> Result<bool> {
        let file = reader().build(&self.header[..]);
        let written = file
            .map_err(|error| cannot_read(&self.name, error))?
            .schema();
        Ok(self.are_changes || has_union(&written))
    }

    fn decode(&self, block: &[u8], count: usize) -> Result<RecordBatch> {
        let failed = |error| cannot_read(&self.name, error);
        let file = reader()
            .with_batch_size(count)
            .build(self.header.chain(block));
        let mut file = file.map_err(failed)?;
        let records = match file.next().transpose().map_err(failed)? {
            Some(records) => records,
            None if block.is_empty() => RecordBatch::new_empty(file.schema()),
            None => return Err(cannot_read(&self.name, DAMAGED)),
        };
        rows_of(records, self.are_changes).map_err(|problem| cannot_read(&self.name, problem))
    }

    /// The bytes of the next block that has any records, and their number.
    fn next_block(&mut self) -> io::Result<Option<(Vec<u8>, usize)>> {
        while !self.bytes.fill_buf()?.is_empty() {
            let mut block = Vec::new();
            let count = read_length(&mut self.bytes, &mut block)?;
            let size = read_length(&mut self.bytes, &mut block)? + self.marker().len() as u64;
            let read = self.bytes.by_ref().take(size).read_to_end(&mut block)?;
            if read as u64 != size || !block.ends_with(self.marker()) {
                return Err(io::Error::other(DAMAGED));
            }
            if count > 0 {
                return Ok(Some((block, count as usize)));
            }
        }
        Ok(None)
    }
}

impl Iterator for Blocks {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let block = self
            .next_block()
            .map_err(|error| cannot_read(&self.name, error));
        Some(
            block
                .transpose()?
                .and_then(|(block, count)| self.decode(&block, count)),
        )
    }
}

/// Keeps a copy of all that is taken from it.
struct Recorded<'a> {
    bytes: &'a mut BufReader<Bytes>,
    taken: &'a mut Vec<u8>,
}

impl Read for Recorded<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(into)?;
        self.taken.extend(&into[..count]);
        Ok(count)
    }
}

impl BufRead for Recorded<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.bytes.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.taken.extend(&self.bytes.buffer()[..count]);
        self.bytes.consume(count);
    }
}

/// Reads one of Avro's zigzag numbers, which must not be negative, and adds its bytes to `block`.
fn read_length(bytes: &mut impl BufRead, block: &mut Vec<u8>) -> io::Result<u64> {
    let mut zigzag = 0;
    for (shift, byte) in (0..63).step_by(7).zip(bytes.bytes()) {
        let byte = byte?;
        block.push(byte);
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 && zigzag % 2 == 0 {
            return Ok(zigzag / 2);
        }
    }
    Err(io::Error::other(DAMAGED))
}

pub(crate) fn open_avro(files: Vec<DataFile>, are_changes: bool) -> Result<Sequence> {
    let part = |file: DataFile| {
        let blocks = Blocks::open(&file.name, plain_bytes(&file)?.0, are_changes)?;
        let mut schema = blocks.schema()?;
        if blocks.types_follow_values()? {
            for rows in blocks {
                schema = evolved(&schema, &rows?.schema())
                    .map_err(|problem| cannot_read(&file.name, problem))?;
            }
        }
        Ok(Part {
            name: file.name.clone(),
            folders: file.partitions.clone(),
            source: Arc::new(AvroFile {
                file,
                schema,
                are_changes,
            }),
        })
    };
    let parts = files.into_iter().map(part).collect::<Result<Vec<_>>>()?;
    let folders = parts.iter().map(|part| &part.folders[..]);
    let schema = with_folder_columns(&widen(schemas_of(&parts))?, folders);
    Ok(Sequence::new(parts, schema))
}

#[derive(Debug)]
struct AvroFile {
    file: DataFile,
    schema: SchemaRef,
    are_changes: bool,
}

#[async_trait]
impl Source for AvroFile {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        "Avro".to_owned()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let wanted = Arc::clone(&scan.schema);
        scan.blocking(move |_| {
            // A file that was written anew with fewer blocks would seem whole.
            self.file.size()?;
            let (name, wanted) = (self.file.name.clone(), Arc::clone(&wanted));
            let blocks = Blocks::open(&name, plain_bytes(&self.file)?.0, self.are_changes)?;
            Ok(blocks.map(move |rows| {
                in_table(&rows?, &wanted).map_err(|problem| cannot_read(&name, problem))
            }))
        })
    }
}
