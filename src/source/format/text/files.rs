//! Whole text files as a source.
//!
//! They are read through once for their types when the table is opened, and again by each scan. Files that grow have a
//! source of their own, in `growing`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::records::Records;
use super::sampling::span_in_text;
use super::whole::{WholeFile, types_of_whole};
use crate::source::format::first_times::sort_by_first_times;
use crate::source::input::{Input, TextInput};
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::Rows;
use crate::source::store::listing::DataFile;
use crate::source::table::{Scan, Source};

#[derive(Debug)]
pub(crate) struct TextFiles {
    input: Arc<TextInput>,
    files: Vec<WholeFile>,
    types: Arc<ReadSchema>,
    pub description: String,
}

impl TextFiles {
    /// Reads every file through, to decide the types.
    pub fn whole(input: &Input, files: Vec<DataFile>) -> Result<Self> {
        let (times, input) = (&input.first_times, TextInput::new(input)?);
        let mut files = Vec::from_iter(files.into_iter().map(WholeFile::new));
        let (mut types, description) = types_of_whole(&input, &mut files)?;
        if let Some(times) = times.as_ref().filter(|_| files.len() > 1) {
            let span = |file: &WholeFile| Ok(span_in_text(times, &types, file.records(&input)?));
            let spans = files.iter().map(span).collect::<Result<Vec<_>>>()?;
            if sort_by_first_times(&mut files, &spans, input.options.newest_first) {
                // That was seen in the order of the paths.
                Arc::make_mut(&mut types)
                    .columns
                    .iter_mut()
                    .for_each(|column| column.ascends = false);
            }
        }
        Ok(Self {
            input,
            files,
            types,
            description,
        })
    }
}

#[async_trait]
impl Source for TextFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.types.schema)
    }

    fn description(&self) -> String {
        self.description.clone()
    }

    async fn scan(self: Arc<Self>, mut scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = scan.columns.clone();
        let ascends = |place: &usize| self.types.columns[columns[*place]].ascends;
        scan.ascending = (0..columns.len()).filter(ascends).collect();
        scan.blocking(move |batch_size| {
            let converter = Converter::new(&self.types, &columns, batch_size, &self.input.report)?;
            let mut reader = Reader {
                source: Arc::clone(&self),
                converter,
                file: 0,
                open: None,
            };
            Ok(std::iter::from_fn(move || reader.next_batch().transpose()))
        })
    }

    fn read_schema(&self) -> Option<&ReadSchema> {
        Some(&self.types)
    }
}

/// One scan's way through the files.
struct Reader {
    source: Arc<TextFiles>,
    converter: Converter,
    /// The number of the file that is being read.
    file: usize,
    open: Option<Records>,
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let TextFiles { input, files, .. } = &*self.source;
        while let Some(file) = files.get(self.file) {
            let records = match &mut self.open {
                Some(records) => records,
                closed => {
                    let records = closed.insert(file.records(input)?);
                    self.converter.start_input(&records.header);
                    records
                }
            };
            match self.converter.convert(records)? {
                Stop::Full => break,
                Stop::Pending => records.wait()?,
                Stop::End | Stop::Outgrown => {
                    (self.file, self.open) = (self.file + 1, None);
                    if self.file == files.len() {
                        self.converter.end()?;
                    }
                }
            }
        }
        self.converter.finish()
    }
}
