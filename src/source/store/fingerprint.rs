//! Makes a reading of a file give all the bytes that it had, and a second one those of the first, or fail.
//!
//! Text is read twice: once for its types, and once for its rows. The first reading keeps a checksum of each block, and
//! the second checks a block before it passes any of it on.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Stdin};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use same_file::Handle;

const BLOCK: u64 = 1 << 18;

pub(crate) const CHANGED: &str =
    "it has changed since it was first read; run again once it is complete, or join a copy";

/// A reader that fails if it ends too soon. A file that is cut between two rows would seem to end well.
pub(crate) struct Unshrunk<R> {
    source: R,
    /// The bytes that must still come.
    owed: u64,
}

impl<R> Unshrunk<R> {
    pub fn new(source: R, owed: u64) -> Self {
        Self { source, owed }
    }
}

impl Unshrunk<File> {
    /// The file owes all that it has now, and at least what it was known to have.
    pub fn open(path: &Path, known_bytes: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        let owed = file.metadata()?.len().max(known_bytes);
        Ok(Self::new(file, owed))
    }
}

impl Unshrunk<Stdin> {
    /// It may be a file, as after `<` in a shell.
    pub fn standard_input() -> Self {
        let unread = |input: Handle| {
            let mut file = input.as_file();
            Ok(file
                .metadata()?
                .len()
                .saturating_sub(file.stream_position()?))
        };
        Self::new(io::stdin(), Handle::stdin().and_then(unread).unwrap_or(0))
    }
}

impl<R: Read> Read for Unshrunk<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.source.read(into)? {
            0 if self.owed > 0 && !into.is_empty() => Err(io::Error::other(CHANGED)),
            read => {
                self.owed = self.owed.saturating_sub(read as u64);
                Ok(read)
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Block {
    len: u64,
    checksum: u32,
}

/// Reads up to `len` bytes into `bytes`.
fn read_block(source: &mut impl Read, len: u64, bytes: &mut Cursor<Vec<u8>>) -> io::Result<Block> {
    bytes.set_position(0);
    bytes.get_mut().clear();
    let len = source.take(len).read_to_end(bytes.get_mut())? as u64;
    let mut crc = flate2::Crc::new();
    crc.update(bytes.get_ref());
    Ok(Block {
        len,
        checksum: crc.sum(),
    })
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Fingerprint(Arc<Mutex<Vec<Block>>>);

impl Fingerprint {
    /// The first reading, which ends where the file first does.
    pub fn record(&self, mut source: impl Read + Send + 'static) -> impl Read + Send + 'static {
        let (blocks, mut has_ended) = (Arc::clone(&self.0), false);
        Blocks::new(move |bytes| {
            if !has_ended {
                let block = read_block(&mut source, BLOCK, bytes)?;
                has_ended = block.len < BLOCK;
                blocks
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(block);
            }
            Ok(())
        })
    }

    /// A later reading. It passes on no byte that differs, and none that was appended.
    pub fn verify(&self, mut source: impl Read + Send + 'static) -> impl Read + Send + 'static {
        let mut blocks = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
            .into_iter();
        Blocks::new(move |bytes| match blocks.next() {
            Some(block) if read_block(&mut source, block.len, bytes)? != block => {
                Err(io::Error::other(CHANGED))
            }
            _ => Ok(()),
        })
    }
}

/// Hands out one block at a time. At the end, `refill` leaves the used-up block as it is.
struct Blocks<F> {
    bytes: Cursor<Vec<u8>>,
    refill: F,
}

impl<F: FnMut(&mut Cursor<Vec<u8>>) -> io::Result<()>> Blocks<F> {
    fn new(refill: F) -> Self {
        Self {
            bytes: Cursor::default(),
            refill,
        }
    }
}

impl<F: FnMut(&mut Cursor<Vec<u8>>) -> io::Result<()>> Read for Blocks<F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.bytes.position() == self.bytes.get_ref().len() as u64 {
            (self.refill)(&mut self.bytes)?;
        }
        self.bytes.read(into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_during_its_first_reading_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "t\n1\n2\n").unwrap();
        let mut reading = Unshrunk::open(file.path(), 0).unwrap();
        reading.read_exact(&mut [0; 2]).unwrap();
        file.as_file().set_len(4).unwrap();
        assert_eq!(
            reading
                .read_to_end(&mut Vec::new())
                .unwrap_err()
                .to_string(),
            CHANGED
        );
    }
}
