//! Text files as a source.
//!
//! Whole files and growing files share this one scan. They differ in how a file is opened, and in that a scan of
//! growing files notes its place after each batch, for a checkpoint to look up.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::buffer::Buffer;
use super::growing::{records_at, types_of_growing};
use super::records::Records;
use super::sampling::span_in_text;
use super::whole::{WholeFile, types_of_whole};
use crate::source::format::first_times::sort_by_first_times;
use crate::source::input::{Input, TextInput};
use crate::source::position::{FilePlace, Position, Sample, TextPlace};
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::Rows;
use crate::source::store::growing::GrowingFiles;
use crate::source::store::listing::DataFile;
use crate::source::table::{Scan, Source};

#[derive(Debug)]
enum Files {
    Whole(Vec<WholeFile>),
    /// With the sample that their types rest on.
    Growing(GrowingFiles, Sample),
}

#[derive(Debug)]
pub(crate) struct TextFiles {
    input: Arc<TextInput>,
    files: Files,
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
            files: Files::Whole(files),
            types,
            description,
        })
    }

    /// Reads only the head of each file.
    pub fn growing(input: &Input, files: GrowingFiles) -> Result<Self> {
        let earlier = input.start.sample.clone();
        let input = TextInput::new(input)?;
        let (types, sample) = types_of_growing(&input, &files, earlier)?;
        Ok(Self {
            input,
            files: Files::Growing(files, sample),
            types,
            description: "growing text".to_owned(),
        })
    }

    fn len(&self) -> usize {
        match &self.files {
            Files::Whole(files) => files.len(),
            Files::Growing(files, _) => files.unread.len(),
        }
    }

    fn growing_files(&self) -> Option<(&GrowingFiles, &Sample)> {
        match &self.files {
            Files::Whole(_) => None,
            Files::Growing(files, sample) => Some((files, sample)),
        }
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
        // The order in a sample says nothing of the rows after it.
        let ascends = |place: &usize| {
            self.growing_files().is_none() && self.types.columns[columns[*place]].ascends
        };
        scan.ascending = (0..columns.len()).filter(ascends).collect();
        scan.blocking(move |batch_size| {
            let mut converter =
                Converter::new(&self.types, &columns, batch_size, &self.input.report)?;
            let start = self
                .growing_files()
                .map(|(files, _)| files.start.clone())
                .unwrap_or_default();
            converter.set_clocks(&start.clocks);
            let mut reader = Reader {
                source: Arc::clone(&self),
                converter,
                file: 0,
                open: None,
                place: start,
                rows: 0,
            };
            Ok(std::iter::from_fn(move || reader.next_batch().transpose()))
        })
    }

    fn read_schema(&self) -> Option<&ReadSchema> {
        Some(&self.types)
    }

    fn position(&self, rows: &[u64]) -> Option<Position> {
        Some(self.growing_files()?.0.position(rows[0]))
    }

    fn sample(&self) -> Option<&Sample> {
        Some(self.growing_files()?.1)
    }
}

/// One scan's way through the files.
struct Reader {
    source: Arc<TextFiles>,
    converter: Converter,
    /// The number of the file that is being read.
    file: usize,
    /// Its rows, and for a file that grows the length of its head.
    open: Option<(Records, u64)>,
    /// The place in it after the last batch.
    place: FilePlace,
    /// The rows of all batches so far.
    rows: u64,
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let source = Arc::clone(&self.source);
        let growing = source.growing_files().map(|(files, _)| files);
        while self.file < source.len() {
            let (mut records, head_bytes) =
                self.open.take().map_or_else(|| self.open_file(), Ok)?;
            let has_more = loop {
                match self.converter.convert(&mut records)? {
                    Stop::Pending => records.wait()?,
                    stop => break stop == Stop::Full,
                }
            };
            if let Some(files) = growing {
                records.tell();
                self.advance(&records.buffer, head_bytes);
                files.trail.mark(self.rows, (self.file, self.place.clone()));
            }
            if has_more {
                self.open = Some((records, head_bytes));
                break;
            }

            self.file += 1;
            (self.place.rows, self.place.text) = (0, None);
            match growing {
                _ if self.file == source.len() && records.buffer.may_grow => {}
                _ if self.file == source.len() => self.converter.end()?,
                Some(files) => files.trail.mark(self.rows, (self.file, self.place.clone())),
                None => {}
            }
            // A position lies within one file, so a batch of growing files does too.
            if growing.is_some() && self.converter.rows > 0 {
                break;
            }
        }
        self.converter.finish()
    }

    fn open_file(&mut self) -> Result<(Records, u64)> {
        let input = &self.source.input;
        let opened = match &self.source.files {
            Files::Whole(files) => (files[self.file].records(input)?, 0),
            Files::Growing(files, _) => {
                records_at(input, &files.unread[self.file], self.place.text.as_ref())?
            }
        };
        self.converter.start_input(&opened.0.header.folders);
        Ok(opened)
    }

    /// Moves the place past the rows of the batch.
    fn advance(&mut self, buffer: &Buffer, head_bytes: u64) {
        self.rows += self.converter.rows as u64;
        self.place.rows += self.converter.rows as u64;
        self.place.clocks = self.converter.clocks();
        // Until a file has a row, its dialect may not be known, so the next run looks for it anew.
        self.place.text = (self.place.rows > 0).then(|| TextPlace {
            byte: buffer.consumed(),
            line: buffer.line,
            head_bytes,
            encoding: buffer.source.known_encoding().map(str::to_owned),
        });
    }
}
