//! Bad rows that wait for a save.
//!
//! A source reads ahead of the join, and the next run reads those rows again. So under a checkpoint a bad row is kept
//! here, and written only by the save whose position has passed it. Any number can wait, as many go to the disk.

use std::io::{self, BufRead, BufReader, Seek, Write};

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

const BYTES_IN_MEMORY: usize = 1 << 16;

/// One line of the file for bad rows.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BadLine {
    pub input: String,
    pub place: String,
    pub cause: String,
    pub raw: String,
}

impl BadLine {
    /// In one write, so that several inputs can append to one file.
    pub fn write_to(&self, mut file: impl Write) -> io::Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        file.write_all(&line)
    }
}

#[derive(Debug, Default)]
pub(crate) struct SetAside {
    lines: Option<SpooledTempFile>,
    pub count: usize,
}

impl SetAside {
    /// Without a line the row is only counted.
    pub fn add(&mut self, line: Option<&BadLine>) -> io::Result<()> {
        self.count += 1;
        line.map_or(Ok(()), |line| {
            line.write_to(
                self.lines
                    .get_or_insert_with(|| SpooledTempFile::new(BYTES_IN_MEMORY)),
            )
        })
    }

    pub fn into_lines(mut self) -> io::Result<impl Iterator<Item = io::Result<BadLine>>> {
        self.lines.as_mut().map(Seek::rewind).transpose()?;
        let lines = self
            .lines
            .into_iter()
            .flat_map(|lines| BufReader::new(lines).lines());
        Ok(lines.map(|line| Ok(serde_json::from_str(&line?)?)))
    }
}
