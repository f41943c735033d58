//! Opens a pipe, which can be read only once, and may stay silent for long.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use tokio::sync::oneshot;

use super::shared::Arrivals;
use crate::source::format::ipc::frames::stream_reader;
use crate::source::format::text::live::TextStream;
use crate::source::format::text::live_types::LiveTypes;
use crate::source::store::bytes::{Bytes, Format, decompressed, format_of, spool};
use crate::source::store::fingerprint::Unshrunk;
use crate::source::store::listing::{DataFile, cannot_read};

pub(crate) enum Pipe {
    Text(SchemaRef, Arrivals),
    Arrow(SchemaRef, Arrivals),
    /// Read to its end, into a temporary file.
    Whole(DataFile),
}

pub(crate) fn name_of(location: &str) -> &str {
    if location == "-" {
        "standard input"
    } else {
        location
    }
}

impl Pipe {
    /// Waits for the first rows. After `idle_timeout`, the declared types do in their place if they can.
    pub async fn open(location: &str, types: &Arc<LiveTypes>, batch_size: usize) -> Result<Self> {
        let options = &types.options;
        let (sender, mut started) = oneshot::channel();
        let (own_location, own_types) = (location.to_owned(), Arc::clone(types));
        // Nothing waits for this thread at exit.
        std::thread::spawn(move || {
            sender
                .send(Self::start(&own_location, &own_types, batch_size))
                .is_ok()
        });
        let failed = |_| exec_datafusion_err!("the thread that opens an input has failed");

        let Some(patience) = options
            .idle_timeout
            .filter(|_| options.live && types.are_declared())
        else {
            return started.await.map_err(failed)?;
        };
        if let Ok(pipe) = tokio::time::timeout(patience, &mut started).await {
            return pipe.map_err(failed)?;
        }

        let name = name_of(location).to_owned();
        let text = move || match started.blocking_recv().map_err(failed)?? {
            Self::Text(_, arrivals) => Ok(arrivals),
            _ => exec_err!(
                "{name} holds no text, but the join has begun with the types of `schema`: leave that out"
            ),
        };
        let arrivals = std::iter::once_with(text)
            .flat_map(|text| text.unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))));
        Ok(Self::Text(types.decide_without_rows()?, Box::new(arrivals)))
    }

    fn start(location: &str, types: &LiveTypes, batch_size: usize) -> Result<Self> {
        let (name, options) = (name_of(location), &types.options);
        let source: Bytes = match location {
            "-" => Box::new(Unshrunk::standard_input()),
            path => Box::new(File::open(path).map_err(|error| cannot_read(name, error))?),
        };
        if !options.live {
            return spool(name, Vec::new(), source).map(Self::Whole);
        }
        let (plain, _) = decompressed(source).map_err(|error| cannot_read(name, error))?;
        match format_of(name, plain, options)? {
            (Format::Text, plain) => {
                let arrivals = TextStream::open(plain, types, batch_size)?;
                Ok(Self::Text(Arc::clone(&arrivals.schema), Box::new(arrivals)))
            }
            (Format::ArrowStream, plain) => {
                let reader = stream_reader(plain).map_err(|error| cannot_read(name, error))?;
                let (schema, name) = (reader.schema(), name.to_owned());
                let arrivals = reader
                    .map(move |batch| Ok(vec![batch.map_err(|error| cannot_read(&name, error))?]));
                Ok(Self::Arrow(schema, Box::new(arrivals)))
            }
            // These are read from their ends.
            (Format::Parquet | Format::ArrowFile | Format::Workbook, plain) => {
                spool(name, Vec::new(), plain).map(Self::Whole)
            }
        }
    }
}
