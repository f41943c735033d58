//! Opens a pipe, which means waiting for its first rows.
//!
//! If the user has declared the types and given an `idle_timeout`, a silent pipe is not waited for beyond that. The
//! join then begins with the declared types, and the rows must fit them when they come.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use futures::FutureExt;

use super::shared::{Arrivals, LivePipe};
use super::text::PipedText;
use crate::exec::in_thread;
use crate::source::error::{ReadError, cannot_read};
use crate::source::format::avro::evolution::in_table;
use crate::source::format::avro::file::Blocks;
use crate::source::format::detect::{InputFormat, format_of};
use crate::source::format::ipc::frames::stream_reader;
use crate::source::format::text::live::{LiveText, LiveTypes};
use crate::source::input::{Input, TextInput};
use crate::source::store::bytes::{Bytes, decompressed, spool};
use crate::source::store::fingerprint::Unshrunk;
use crate::source::store::listing::DataFile;
use crate::source::table::Source;

pub(crate) enum Pipe {
    Live(Arc<dyn Source>),
    /// It was read to its end, into a temporary file.
    Copied(DataFile),
}

/// What the first bytes have shown.
#[expect(clippy::large_enum_variant, reason = "there is one for each pipe")]
enum Started {
    Text(LiveText),
    Arrow(SchemaRef, Arrivals),
    Copied(DataFile),
}

pub(crate) async fn open_pipe(input: &Arc<Input>, batch_size: usize) -> Result<Pipe> {
    let types = Arc::new(LiveTypes::new(TextInput::new(input)?));
    let (own_input, own_types) = (Arc::clone(input), Arc::clone(&types));
    let mut starting = in_thread(move || start(&own_input, &own_types, batch_size)).boxed();
    let live_text = |types, text| {
        Ok(Pipe::Live(Arc::new(LivePipe::of_text(
            types,
            text,
            &input.report,
        ))))
    };

    let started = match input.options.idle_timeout {
        Some(patience) if input.options.live && types.are_declared() => {
            tokio::time::timeout(patience, &mut starting).await.ok()
        }
        _ => Some((&mut starting).await),
    };
    match started.transpose()? {
        Some(Started::Copied(file)) => Ok(Pipe::Copied(file)),
        Some(Started::Arrow(schema, arrivals)) => Ok(Pipe::Live(Arc::new(LivePipe::new(
            schema,
            arrivals,
            &input.report,
        )))),
        Some(Started::Text(text)) => {
            live_text(Arc::clone(&text.read_schema), PipedText::new(|| Ok(text)))
        }
        None => {
            // The thread that reads the arrivals takes the waiting over.
            let name = input.name().to_owned();
            let text = move || match futures::executor::block_on(starting)? {
                Started::Text(text) => Ok(text),
                _ => Err(ReadError::BegunAsText(name).into()),
            };
            live_text(types.decide_without_rows()?, PipedText::new(text))
        }
    }
}

fn start(input: &Input, types: &LiveTypes, batch_size: usize) -> Result<Started> {
    let name = input.name();
    let bytes: Bytes = match input.location.as_str() {
        "-" => Box::new(Unshrunk::standard_input()),
        path => Box::new(File::open(path).map_err(|error| cannot_read(name, error))?),
    };
    if !input.options.live {
        return spool(name, Vec::new(), bytes).map(Started::Copied);
    }
    let (plain, _) = decompressed(bytes).map_err(|error| cannot_read(name, error))?;
    match format_of(name, plain, &input.options)? {
        (InputFormat::Text, plain) => LiveText::open(plain, types, batch_size).map(Started::Text),
        (InputFormat::ArrowStream, plain) => {
            let reader = stream_reader(plain).map_err(|error| cannot_read(name, error))?;
            let (schema, name) = (reader.schema(), name.to_owned());
            let arrivals = reader
                .map(move |batch| Ok(vec![batch.map_err(|error| cannot_read(&name, error))?]));
            Ok(Started::Arrow(schema, Box::new(arrivals)))
        }
        (InputFormat::Avro, plain) => {
            let blocks = Blocks::open(name, plain, input.options.cdc.is_some())?;
            let (schema, name) = (blocks.schema()?, name.to_owned());
            let table = Arc::clone(&schema);
            let in_table =
                move |rows| in_table(&rows, &table).map_err(|problem| cannot_read(&name, problem));
            let arrivals = blocks.map(move |rows| Ok(vec![in_table(rows?)?]));
            Ok(Started::Arrow(schema, Box::new(arrivals)))
        }
        // Any other format is read from its end.
        (_, plain) => spool(name, Vec::new(), plain).map(Started::Copied),
    }
}
