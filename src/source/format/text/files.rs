//! Text files as a table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, exec_err, plan_datafusion_err};

use super::records::{Pace, Records};
use crate::source::blocking_table::{Batches, ReadBatches};
use crate::source::opened::TextBasis;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::convert::converter::{Converter, NewFields};
use crate::source::schema::guess::Guesses;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::SchemaInference;
use crate::source::schema::read_schema::{Columns, Manner};
use crate::source::schema::record::{Next, Record};
use crate::source::schema::type_options::TypeOptions;
use crate::source::schema::widen::shares_no_column;
use crate::source::store::bytes::decompressed;
use crate::source::store::fingerprint::Fingerprint;
use crate::source::store::listing::{DataFile, cannot_read};

#[derive(Debug)]
pub(crate) struct TextTable {
    files: Vec<TextFile>,
    options: ReadOptions,
    columns: Arc<Columns>,
    /// How the first file is laid out.
    pub description: String,
    pub(crate) basis: TextBasis,
}

#[derive(Debug)]
struct TextFile {
    file: DataFile,
    /// Of the file as it was first read.
    fingerprint: Fingerprint,
    has_been_read: bool,
    /// The lines at which the rows start that are set aside, in rising order.
    bad_lines: Vec<usize>,
}

impl TextFile {
    /// Every reading after the first gives the same bytes as that one.
    fn records(&self, options: &ReadOptions, type_options: &TypeOptions) -> Result<Records> {
        let plain = self.file.open().and_then(|opened| {
            decompressed(match self.has_been_read {
                true => Box::new(self.fingerprint.verify(opened)),
                false => Box::new(self.fingerprint.record(opened)),
            })
        });
        let (plain, _) = plain.map_err(|error| cannot_read(&self.file.name, error))?;
        Records::open(
            &self.file.name,
            plain,
            options,
            &type_options.declared_names(),
            Pace::Stored,
        )
    }

    fn place(&self, record: &Record) -> String {
        format!("{}, line {}", self.file.name, record.line)
    }

    #[inline]
    fn keeps(&self, record: &Record) -> bool {
        self.bad_lines.binary_search(&record.line).is_err()
    }
}

/// What reading every file through has shown.
struct Inferred {
    inference: SchemaInference,
    description: String,
    header: Option<String>,
}

fn infer(
    files: &mut [TextFile],
    options: &ReadOptions,
    type_options: &Arc<TypeOptions>,
) -> Result<Inferred> {
    let (mut inference, mut first) = (SchemaInference::new(Arc::clone(type_options)), None);
    let first_name = files[0].file.name.clone();
    for own in files {
        let mut records = own.records(options, type_options)?;
        let known = inference.names.list.len();
        inference.partitions = own.file.partitions.clone();
        let lacks_names = records.is_json() || records.names().is_empty();
        if lacks_names {
            inference.start_input(&type_options.declared_names());
        }
        inference.start_input(records.names());
        inference.delimiter = inference.delimiter.or(records.delimiter());
        loop {
            match records.next()? {
                Next::Row(record) if own.keeps(&record) => {
                    inference.see(&record, || own.place(&record))
                }
                Next::Bad(cause) if !type_options.bad_rows.are_set_aside() => {
                    _ = records.reject(&cause, &type_options.bad_rows)?
                }
                Next::Row(_) | Next::Bad(_) => {}
                Next::NeedsMore => records.buffer.fill()?,
                Next::End => break,
            }
        }
        if inference.is_stranger_to(known) {
            return Err(shares_no_column(&own.file.name, &first_name));
        }
        inference.see_partitions();
        records.tell(&type_options.guesses);
        first.get_or_insert_with(|| (records.to_string(), records.header_place()));
        own.has_been_read = true;
    }
    let is_json = options.input_format.as_deref() == Some("jsonl")
        || [".json", ".ndjson"]
            .iter()
            .any(|ending| first_name.contains(ending));
    if is_json && inference.rows == 0 {
        inference.start_input(&options.compared);
    }
    let (description, header) = first.unwrap_or_default();
    Ok(Inferred {
        inference,
        description,
        header,
    })
}

impl Inferred {
    fn columns(&self, name: &str, options: &ReadOptions) -> Result<Arc<Columns>> {
        self.inference
            .decide(name, options, Seen::AllRows)
            .map_err(|error| match (error, &self.header) {
                (DataFusionError::Plan(unknown_column), Some(header)) => {
                    plan_datafusion_err!(
                        "{unknown_column}; {header}, unless `skip_lines` says otherwise"
                    )
                }
                (error, _) => error,
            })
    }
}

/// Converts every cell once, so that the same rows are set aside whichever columns a query reads, and however often.
fn set_bad_rows_aside(
    files: &mut [TextFile],
    options: &ReadOptions,
    columns: Arc<Columns>,
) -> Result<()> {
    let is_checked = |place: &usize| {
        !matches!(
            columns.recipes[*place].manner,
            Manner::Watched | Manner::TextKey
        )
    };
    let checked: Vec<usize> = (0..columns.recipes.len()).filter(is_checked).collect();
    let (schema, type_options) = (
        Arc::new(columns.schema.project(&checked)?),
        Arc::clone(&columns.type_options),
    );
    let mut converter = Converter::new(columns, &checked, schema, NewFields::Ignored);
    for own in files {
        let mut records = own.records(options, &type_options)?;
        converter.start_input(&own.file.partitions);
        loop {
            let cause = match records.next()? {
                Next::Row(record) => converter.push(&record, || own.place(&record)).err(),
                Next::Bad(cause) => Some(cause),
                Next::NeedsMore => records.buffer.fill().map(|()| None)?,
                Next::End => break,
            };
            if let Some(cause) = cause {
                own.bad_lines
                    .push(records.reject(&cause, &type_options.bad_rows)?);
            }
            if converter.is_full(1024) {
                converter.finish()?;
            }
        }
    }
    Ok(())
}

impl TextTable {
    /// Reads every file through, to decide the types.
    pub(crate) fn open(
        name: &str,
        files: Vec<DataFile>,
        options: &ReadOptions,
        guesses: &Guesses,
    ) -> Result<Self> {
        let type_options = TypeOptions::new(options, guesses)?;
        let unread = |file| TextFile {
            file,
            fingerprint: Fingerprint::default(),
            has_been_read: false,
            bad_lines: Vec::new(),
        };
        let mut files: Vec<_> = files.into_iter().map(unread).collect();
        let mut inferred = infer(&mut files, options, &type_options)?;
        if type_options.bad_rows.are_set_aside() {
            set_bad_rows_aside(&mut files, options, inferred.columns(name, options)?)?;
            // The other cells of a row that is set aside have no say in the types.
            if files.iter().any(|own| !own.bad_lines.is_empty()) {
                inferred = infer(&mut files, options, &type_options)?;
            }
        }

        let columns = inferred.columns(name, options)?;
        if columns.schema.fields().is_empty() {
            return exec_err!(
                "{name} is empty, without even a header; name its columns with `columns` or `schema`"
            );
        }
        Ok(Self {
            basis: TextBasis {
                file: files[0].file.name.clone(),
                header: inferred.header,
            },
            files,
            options: options.clone(),
            columns,
            description: inferred.description,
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
        let TextTable {
            files,
            options,
            columns,
            ..
        } = &*self.table;
        while !self.converter.is_full(self.batch_size) {
            let Some(open) = &mut self.records else {
                let Some(own) = files.get(self.next_file) else {
                    self.converter.end()?;
                    break;
                };
                self.next_file += 1;
                self.converter.start_input(&own.file.partitions);
                self.records = Some(own.records(options, &columns.type_options)?);
                continue;
            };
            let own = &files[self.next_file - 1];
            match open.next()? {
                Next::Row(record) if own.keeps(&record) => {
                    if let Err(cause) = self.converter.push(&record, || own.place(&record)) {
                        open.reject(&cause, &columns.type_options.bad_rows)?;
                    }
                }
                // These were set aside when the table was opened.
                Next::Row(_) | Next::Bad(_) => {}
                Next::NeedsMore => open.buffer.fill()?,
                Next::End => self.records = None,
            }
        }
        (self.converter.rows > 0)
            .then(|| self.converter.finish())
            .transpose()
    }
}
