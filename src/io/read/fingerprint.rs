//! Makes a second reading of a file give exactly the bytes of the first, or fail.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

const BLOCK: u64 = 1 << 18;

pub(super) const CHANGED: &str =
    "it has changed since it was first read; run again once it is complete, or join a copy";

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
pub(super) struct Fingerprint(Arc<Mutex<Vec<Block>>>);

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
