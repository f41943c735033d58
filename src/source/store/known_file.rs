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
pub(super) const END_BYTES: u64 = 4096;

/// Some first bytes of a file, by their number and a CRC-32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub bytes: u64,
    pub checksum: u32,
}

impl Checksum {
    pub fn of_all(bytes: &[u8]) -> Self {
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        Self {
            bytes: bytes.len() as u64,
            checksum: crc.sum(),
        }
    }

    /// Of just the two ends of so many bytes. `read` fills a buffer from a place on, and is called twice.
    pub fn of_ends(
        bytes: u64,
        mut read: impl FnMut(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (mut crc, mut end) = (flate2::Crc::new(), vec![0; bytes.min(END_BYTES) as usize]);
        for start in [0, bytes - end.len() as u64] {
            read(start, &mut end)?;
            crc.update(&end);
        }
        Ok(Self {
            bytes,
            checksum: crc.sum(),
        })
    }
}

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
        let mut file = File::open(path)?;
        let Checksum { bytes, checksum } = Checksum::of_ends(bytes, |start, end| {
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(end)
        })?;
        Ok(Self {
            name: name.to_owned(),
            bytes,
            checksum,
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
