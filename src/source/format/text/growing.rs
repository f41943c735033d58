//! Text files that grow between runs. Their types rest on a sample, and a run seeks to its place.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, exec_err};

use super::buffer::{Buffer, LONGEST_ROW};
use super::decoding::Decoded;
use super::records::{Pace, Records};
use crate::source::blocking_table::{Batches, ReadBatches};
use crate::source::opened::TextBasis;
use crate::source::options::read_options::ReadOptions;
use crate::source::position::{Bookmark, FilePlace, Sample, SampleFacts, TextPlace};
use crate::source::schema::convert::converter::{Converter, NewFields};
use crate::source::schema::guess::Guesses;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::SchemaInference;
use crate::source::schema::read_schema::Columns;
use crate::source::schema::record::Next;
use crate::source::schema::type_options::TypeOptions;
use crate::source::store::bytes::{Bytes, decompressed, peek};
use crate::source::store::fingerprint::Unshrunk;
use crate::source::store::growing::{UnreadFile, UnreadFiles};
use crate::source::store::listing::cannot_read;

/// About so much of a file's start gives its layout, and the first file's gives the types.
const HEAD_BYTES: u64 = 1 << 18;
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug)]
pub(crate) struct GrowingText {
    unread: Arc<UnreadFiles>,
    options: ReadOptions,
    columns: Arc<Columns>,
    pub(crate) basis: TextBasis,
}

/// The plain bytes that this run reads, and whether they were compressed.
fn plain(file: &UnreadFile) -> io::Result<(Bytes, bool)> {
    decompressed(Box::new(Unshrunk::new(
        File::open(&file.file.path)?.take(file.known.bytes),
        file.known.bytes,
    )))
}

/// So many bytes, or else whole lines.
fn head_of(file: &UnreadFile, bytes: Option<u64>) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let (mut source, mut head) = (BufReader::new(plain(file)?.0), Vec::new());
        source
            .by_ref()
            .take(bytes.unwrap_or(HEAD_BYTES))
            .read_to_end(&mut head)?;
        if bytes.is_none() {
            let newline = if head.contains(&b'\n') || !head.contains(&b'\r') {
                b'\n'
            } else {
                b'\r'
            };
            // A row may be longer than all that. Of one that is too long, just enough is read to refuse it.
            for _ in 0..2 {
                let mut row = source.by_ref().take(LONGEST_ROW as u64 + 4);
                row.read_until(newline, &mut head)?;
                if row.limit() == 0 {
                    break;
                }
            }
            // In UTF-16, a zero may belong to the line end.
            if !head.len().is_multiple_of(2) && source.fill_buf()?.first() == Some(&0) {
                head.push(0);
            }
        }
        Ok(head)
    };
    read().map_err(|error| cannot_read(&file.file.name, error))
}

fn records_in(
    name: &str,
    head: Vec<u8>,
    options: &ReadOptions,
    types: &TypeOptions,
) -> Result<Records> {
    Records::open(
        name,
        Box::new(Cursor::new(head)),
        options,
        &types.declared_names(),
        Pace::Stored,
    )
}

fn infer(
    name: &str,
    sample: &Sample,
    options: &ReadOptions,
    types: &Arc<TypeOptions>,
) -> Result<(SchemaInference, Records)> {
    let mut records = records_in(name, sample.bytes.clone(), options, types)?;
    let mut inference = SchemaInference::new(Arc::clone(types));
    (inference.partitions, inference.delimiter) =
        (sample.about.folders.clone(), records.delimiter());
    if records.is_json() || records.names().is_empty() {
        inference.start_input(&types.declared_names());
    }
    inference.start_input(records.names());
    // A bad row, or one that the sample cuts, is met again when the rows are converted.
    loop {
        match records.next() {
            Ok(Next::Row(record)) => {
                inference.see(&record, || format!("{name}, line {}", record.line))
            }
            Ok(Next::NeedsMore) => records.buffer.fill()?,
            Ok(Next::End | Next::Bad(_)) | Err(_) => break,
        }
    }
    inference.see_partitions();
    Ok((inference, records))
}

impl GrowingText {
    /// `None` if it is too early to fix the types, since one of the `needed` columns has had no value.
    pub(crate) fn sample(
        unread: &UnreadFiles,
        options: &ReadOptions,
        needed: &[String],
    ) -> Result<Option<Sample>> {
        let (types, mut best) = (
            TypeOptions::new(options, &Guesses::default())?,
            (0, Sample::default()),
        );
        for file in &unread.files {
            let sample = Sample {
                bytes: head_of(file, None)?,
                about: SampleFacts {
                    folders: file.file.partitions.clone(),
                    is_all: false,
                },
            };
            let (inference, _) = infer(&file.file.name, &sample, options, &types)?;
            if inference.knows_types_of(needed)
                || (sample.bytes.len() as u64 >= HEAD_BYTES && inference.rows > 0)
            {
                return Ok(Some(sample));
            }
            if inference.rows > best.0 || best.1.bytes.is_empty() {
                best = (inference.rows, sample);
            }
        }

        let (rows, mut sample) = best;
        let is_single = unread.files.len() == 1;
        let may_grow = unread.files.iter().any(|file| file.may_grow);
        sample.about.is_all = !may_grow && (is_single || rows == 0);
        Ok((!may_grow || (!is_single && rows > 0)).then_some(sample))
    }

    pub(crate) fn open(
        name: &str,
        unread: Arc<UnreadFiles>,
        sample: &Sample,
        options: &ReadOptions,
        guesses: &Guesses,
    ) -> Result<Self> {
        let types = TypeOptions::new(options, guesses)?;
        let (inference, first) = infer(name, sample, options, &types)?;
        let seen = if sample.about.is_all {
            Seen::AllRows
        } else {
            Seen::FirstRows
        };
        let columns = inference.decide(name, options, seen)?;
        if columns.schema.fields().is_empty() {
            return exec_err!(
                "{name} is empty, without even a header; name its columns with `columns` or `schema`"
            );
        }

        let table = Self {
            basis: TextBasis {
                file: name.to_owned(),
                header: first.header_place(),
            },
            unread,
            options: options.clone(),
            columns,
        };
        let is_under_way = usize::from(table.unread.start.text.is_some());
        for file in table.unread.files.iter().skip(is_under_way) {
            check_columns(
                &file.file.name,
                &records_in(&file.file.name, head_of(file, None)?, options, &types)?,
                &first,
            )?;
        }
        Ok(table)
    }

    /// Also returns how many bytes gave the layout.
    fn records_at(&self, file: &UnreadFile, place: Option<&TextPlace>) -> Result<(Records, u64)> {
        let (name, head) = (
            &file.file.name,
            head_of(file, place.map(|place| place.head_bytes))?,
        );
        let head_bytes = head.len() as u64;
        let mut records = records_in(name, head, &self.options, &self.columns.type_options)?;
        records.tell(&self.columns.type_options.guesses);

        let first = &records.buffer;
        let (byte, line) = place.map_or((first.consumed(), first.line), |place| {
            (place.byte, place.line)
        });
        let encoding = place
            .and_then(|place| place.encoding.as_deref())
            .or(first.source.known_encoding());
        let mut buffer = Buffer::new(name, text_from(file, byte, encoding)?);
        (buffer.dropped, buffer.line) = (byte, line);
        (buffer.allows_zero_bytes, buffer.may_grow) = (first.allows_zero_bytes, file.may_grow);
        records.buffer = buffer;
        Ok((records, head_bytes))
    }
}

fn check_columns(name: &str, file: &Records, first: &Records) -> Result<()> {
    let sorted = |records: &Records| {
        let mut names: Vec<_> = records
            .names()
            .iter()
            .map(|name| name.to_lowercase())
            .collect();
        names.sort();
        names
    };
    if file.names().is_empty()
        || first.is_json()
        || first.names().is_empty()
        || sorted(file) == sorted(first)
    {
        return Ok(());
    }
    exec_err!(
        "the columns have changed: {name} has {}, but the checkpoint began with {}",
        file.names().join(", "),
        first.names().join(", ")
    )
}

/// Only plain UTF-8 can be sought. Any other text is decoded from its start.
fn text_from(file: &UnreadFile, byte: u64, encoding: Option<&str>) -> Result<Decoded> {
    let failed = |error| cannot_read(&file.file.name, error);
    let (source, is_compressed) = plain(file).map_err(failed)?;
    if is_compressed || encoding.is_some_and(|name| name != "UTF-8") {
        let mut text = Decoded::new(&file.file.name, source, encoding, false)?;
        io::copy(&mut text.by_ref().take(byte), &mut io::sink()).map_err(failed)?;
        return Ok(text);
    }

    let has_mark = peek(source, UTF_8_MARK.len()).map_err(failed)?.0 == UTF_8_MARK;
    let start = byte + if has_mark { UTF_8_MARK.len() as u64 } else { 0 };
    let mut opened = File::open(&file.file.path).map_err(failed)?;
    opened.seek(SeekFrom::Start(start)).map_err(failed)?;
    let length = file.known.bytes.saturating_sub(start);
    let rest = Unshrunk::new(opened.take(length), length);
    Ok(Decoded::in_the_middle(Box::new(rest), encoding.is_some()))
}

impl ReadBatches for GrowingText {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.columns.schema)
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, schema: SchemaRef, batch_size: usize) -> Batches {
        let new_fields = match self.columns.type_options.declared.is_empty() {
            true => NewFields::Refused,
            false => NewFields::Ignored,
        };
        let mut converter = Converter::new(Arc::clone(&self.columns), &columns, schema, new_fields);
        converter.set_clocks(&self.unread.start.clocks);
        let mut scan = Scan {
            file_rows: self.unread.start.rows,
            table: self,
            file: 0,
            open: None,
            rows: 0,
            converter,
            batch_size,
        };
        Box::new(std::iter::from_fn(move || scan.next_batch().transpose()))
    }
}

struct Scan {
    table: Arc<GrowingText>,
    file: usize,
    /// With the length of the file's head.
    open: Option<(Records, u64)>,
    /// Of this run.
    rows: u64,
    file_rows: u64,
    converter: Converter,
    batch_size: usize,
}

impl Scan {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let table = Arc::clone(&self.table);
        while let Some(file) = table.unread.files.get(self.file) {
            let (mut records, head_bytes) = match self.open.take() {
                Some(open) => open,
                None => {
                    self.converter.start_input(&file.file.partitions);
                    table.records_at(
                        file,
                        table.unread.start.text.as_ref().filter(|_| self.file == 0),
                    )?
                }
            };
            let has_more = self.convert(&file.file.name, &mut records)?;
            records.tell(&table.columns.type_options.guesses);

            let rows = self.converter.rows as u64;
            (self.rows, self.file_rows) = (self.rows + rows, self.file_rows + rows);
            // Until a file has a row, its layout may not be known.
            let text = (self.file_rows > 0).then(|| TextPlace {
                byte: records.buffer.consumed(),
                line: records.buffer.line,
                head_bytes,
                encoding: records.buffer.source.known_encoding().map(str::to_owned),
            });
            self.mark(text);
            if has_more {
                self.open = Some((records, head_bytes));
            } else {
                self.leave(file)?;
            }
            if rows > 0 {
                return self.converter.finish().map(Some);
            }
        }
        Ok(None)
    }

    fn leave(&mut self, file: &UnreadFile) -> Result<()> {
        (self.file, self.file_rows) = (self.file + 1, 0);
        if self.file < self.table.unread.files.len() {
            self.mark(None);
        } else if !file.may_grow {
            self.converter.end()?;
        }
        Ok(())
    }

    fn mark(&self, text: Option<TextPlace>) {
        let place = FilePlace {
            rows: self.file_rows,
            text,
            clocks: self.converter.clocks(),
        };
        self.table.unread.trail.mark(
            self.rows,
            Bookmark {
                file: self.file,
                place,
            },
        );
    }

    /// Up to a batch of rows. Says whether the file may have more.
    fn convert(&mut self, name: &str, records: &mut Records) -> Result<bool> {
        while !self.converter.is_full(self.batch_size) {
            match records.next()? {
                Next::Row(record) => {
                    let place = || format!("{name}, line {}", record.line);
                    self.converter
                        .push(&record, place)
                        .map_err(DataFusionError::Execution)?;
                }
                Next::Bad(cause) => return Err(DataFusionError::Execution(cause)),
                Next::NeedsMore => match records.buffer.is_drained {
                    true => return Ok(false),
                    false => records.buffer.fill()?,
                },
                Next::End => return Ok(false),
            }
        }
        Ok(true)
    }
}
