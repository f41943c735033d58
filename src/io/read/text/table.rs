//! Text files as a table.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, exec_err, plan_datafusion_err};

use super::cell::Next;
use super::columns::Columns;
use super::convert::{Converter, NewFields};
use super::inference::{SchemaInference, Seen};
use super::records::{Pace, Records};
use super::type_options::TypeOptions;
use crate::io::read::blocking_table::{Batches, ReadBatches};
use crate::io::read::bytes::decompressed;
use crate::io::read::fingerprint::Fingerprint;
use crate::io::read::guess::Guesses;
use crate::io::read::listing::{DataFile, cannot_read};
use crate::io::read::merged_schema::shares_no_column;
use crate::io::read::opened::TextBasis;
use crate::io::read::options::ReadOptions;

#[derive(Debug)]
pub(crate) struct TextTable {
    files: Vec<DataFile>,
    /// Of each file as it was when the types were inferred.
    fingerprints: Vec<Fingerprint>,
    options: ReadOptions,
    columns: Arc<Columns>,
    /// How the first file is laid out.
    pub description: String,
    pub(in crate::io::read) basis: TextBasis,
}

fn records<R: Read + Send + 'static>(
    file: &DataFile,
    options: &ReadOptions,
    type_options: &TypeOptions,
    through: impl FnOnce(File) -> R,
) -> Result<Records> {
    let plain = File::open(&file.path).and_then(|opened| decompressed(Box::new(through(opened))));
    let (plain, _) = plain.map_err(|error| cannot_read(&file.name, error))?;
    Records::open(
        &file.name,
        plain,
        options,
        &type_options.declared_names(),
        Pace::Stored,
    )
}

impl TextTable {
    /// Reads every file through, to decide the types.
    pub(in crate::io::read) fn open(
        name: &str,
        files: Vec<DataFile>,
        options: &ReadOptions,
        guesses: &Guesses,
    ) -> Result<Self> {
        let type_options = TypeOptions::new(options, guesses)?;
        let (mut inference, mut first) = (SchemaInference::new(Arc::clone(&type_options)), None);
        let fingerprints: Vec<_> = files.iter().map(|_| Fingerprint::default()).collect();
        for (file, fingerprint) in files.iter().zip(&fingerprints) {
            let mut records = records(file, options, &type_options, |opened| {
                fingerprint.record(opened)
            })?;
            let known = inference.names.list.len();
            inference.partitions = file.partitions.clone();
            let lacks_names = records.is_json() || records.names().is_empty();
            if lacks_names {
                inference.start_input(&type_options.declared_names());
            }
            inference.start_input(records.names());
            inference.delimiter = inference.delimiter.or(records.delimiter());
            loop {
                match records.next()? {
                    Next::Row(record) => {
                        inference.see(&record, || format!("{}, line {}", file.name, record.line))
                    }
                    Next::NeedsMore => records.buffer.fill()?,
                    Next::End => break,
                }
            }
            if inference.is_stranger_to(known) {
                return Err(shares_no_column(&file.name, &files[0].name));
            }
            inference.see_partitions();
            records.tell(guesses);
            first.get_or_insert_with(|| (records.to_string(), records.header_place()));
        }
        let is_json = options.input_format.as_deref() == Some("jsonl")
            || [".json", ".ndjson"]
                .iter()
                .any(|ending| files[0].name.contains(ending));
        if is_json && inference.rows == 0 {
            inference.start_input(&options.compared);
        }
        let (description, header) = first.unwrap_or_default();
        let columns = inference
            .decide(name, options, Seen::AllRows)
            .map_err(|error| match (error, &header) {
                (DataFusionError::Plan(unknown_column), Some(header)) => {
                    plan_datafusion_err!(
                        "{unknown_column}; {header}, unless `skip_lines` says otherwise"
                    )
                }
                (error, _) => error,
            })?;
        if columns.schema.fields().is_empty() {
            return exec_err!(
                "{name} is empty, without even a header; name its columns with `columns` or `schema`"
            );
        }
        Ok(Self {
            basis: TextBasis {
                file: files[0].name.clone(),
                header,
            },
            files,
            fingerprints,
            options: options.clone(),
            columns,
            description,
        })
    }
}

impl ReadBatches for TextTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.columns.schema)
    }

    fn ascends(&self, column: usize) -> bool {
        self.columns.recipes[column].ascends
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, schema: SchemaRef, batch_size: usize) -> Batches {
        let converter = Converter::new(
            Arc::clone(&self.columns),
            &columns,
            schema,
            NewFields::Ignored,
        );
        let mut scan = Scan {
            table: self,
            next_file: 0,
            records: None,
            converter,
            batch_size,
        };
        Box::new(std::iter::from_fn(move || scan.next_batch().transpose()))
    }
}

struct Scan {
    table: Arc<TextTable>,
    next_file: usize,
    records: Option<Records>,
    converter: Converter,
    batch_size: usize,
}

impl Scan {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while !self.converter.is_full(self.batch_size) {
            let Some(open) = &mut self.records else {
                let Some(file) = self.table.files.get(self.next_file) else {
                    self.converter.end()?;
                    break;
                };
                let fingerprint = &self.table.fingerprints[self.next_file];
                self.next_file += 1;
                self.converter.start_input(&file.partitions);
                let (options, type_options) =
                    (&self.table.options, &self.table.columns.type_options);
                self.records = Some(records(file, options, type_options, |opened| {
                    fingerprint.verify(opened)
                })?);
                continue;
            };
            match open.next()? {
                Next::Row(record) => {
                    let place = || {
                        format!(
                            "{}, line {}",
                            self.table.files[self.next_file - 1].name,
                            record.line
                        )
                    };
                    self.converter
                        .push(&record, place)
                        .map_err(DataFusionError::Execution)?;
                }
                Next::NeedsMore => open.buffer.fill()?,
                Next::End => self.records = None,
            }
        }
        (self.converter.rows > 0)
            .then(|| self.converter.finish())
            .transpose()
    }
}
