//! Recognises a file by its content, and never by its time of modification.
//!
//! A checkpoint stores one for each file that it has read or written, so its fields are part of the format. A copy or a
//! restored backup has another time, and is still the same file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::source::error::Change;

/// So much of the start and of the end stands for a long file.
const END_BYTES: u64 = 4096;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownFile {
    pub name: String,
    pub bytes: u64,
    /// CRC-32.
    pub checksum: u32,
}

impl KnownFile {
    pub fn by_all_bytes(name: &str, path: &Path) -> io::Result<Self> {
        let mut summed = flate2::CrcReader::new(File::open(path)?);
        Ok(Self {
            name: name.to_owned(),
            bytes: io::copy(&mut summed, &mut io::sink())?,
            checksum: summed.crc().sum(),
        })
    }

    /// The file's first `bytes`, at a cost that does not grow with them.
    pub fn by_its_ends(name: &str, path: &Path, bytes: u64) -> io::Result<Self> {
        let (mut file, mut crc) = (File::open(path)?, flate2::Crc::new());
        let mut end = vec![0; bytes.min(END_BYTES) as usize];
        for start in [0, bytes - end.len() as u64] {
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut end)?;
            crc.update(&end);
        }
        Ok(Self {
            name: name.to_owned(),
            bytes,
            checksum: crc.sum(),
        })
    }

    /// For one that is known by its ends: how the file differs from it, if it does not start as it did.
    pub fn difference_from(&self, path: &Path) -> io::Result<Option<Change>> {
        let bytes = std::fs::metadata(path)?.len();
        if bytes < self.bytes {
            return Ok(Some(Change::Shorter {
                now: bytes,
                before: self.bytes,
            }));
        }
        let now = Self::by_its_ends(&self.name, path, self.bytes)?;
        Ok((now != *self).then_some(Change::Content))
    }
}
