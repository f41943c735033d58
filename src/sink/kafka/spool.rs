//! The messages for one topic that wait for the next save.
//!
//! They are sent only when the save comes, so no transaction is open in between. They can be read any number of
//! times, since a transaction that the broker has aborted is sent again. Many go to a temporary file.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use datafusion::common::Result;
use tempfile::SpooledTempFile;

use crate::sink::error::cannot_write;

const BYTES_IN_MEMORY: usize = 4 << 20;
/// It stands in place of the length of a key that is not there.
const NO_KEY: u64 = u64::MAX;

pub(super) struct Spool {
    pub topic: String,
    /// For each message the lengths of its key and its value, and then both.
    file: BufWriter<SpooledTempFile>,
    messages: usize,
    pub bytes: usize,
}

impl Spool {
    pub fn new(topic: &str) -> Self {
        Self {
            topic: topic.to_owned(),
            file: BufWriter::new(SpooledTempFile::new(BYTES_IN_MEMORY)),
            messages: 0,
            bytes: 0,
        }
    }

    pub fn add(&mut self, key: Option<&[u8]>, value: &[u8]) -> Result<()> {
        let lengths = [
            key.map_or(NO_KEY, |key| key.len() as u64),
            value.len() as u64,
        ];
        let lengths = lengths.map(u64::to_ne_bytes);
        for part in [lengths.as_flattened(), key.unwrap_or_default(), value] {
            self.file.write_all(part).map_err(failed)?;
            self.bytes += part.len();
        }
        self.messages += 1;
        Ok(())
    }

    /// Calls `send` with the topic, and each key and value in turn. Nothing is added after this.
    pub fn replay(
        &mut self,
        mut send: impl FnMut(&str, Option<&[u8]>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.file.rewind().map_err(failed)?;
        let (mut file, mut bytes) = (BufReader::new(self.file.get_mut()), Vec::new());
        for _ in 0..self.messages {
            let mut lengths = [[0; 8]; 2];
            file.read_exact(lengths.as_flattened_mut())
                .map_err(failed)?;
            let [key, value] = lengths.map(u64::from_ne_bytes);
            let key = (key != NO_KEY).then_some(key as usize);
            bytes.resize(key.unwrap_or(0) + value as usize, 0);
            file.read_exact(&mut bytes).map_err(failed)?;
            let (start, value) = bytes.split_at(key.unwrap_or(0));
            send(&self.topic, key.map(|_| start), value)?;
        }
        Ok(())
    }
}

fn failed(error: io::Error) -> datafusion::common::DataFusionError {
    let folder = std::env::temp_dir();
    let name = format!("the messages for the next save to {}", folder.display());
    cannot_write(&name, error)
}
