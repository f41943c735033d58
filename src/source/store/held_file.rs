//! A file that is held open while others may write to it, rename it or empty it.
//!
//! Renaming or deleting a file does no harm to whoever has it open. Emptying it does: a reader would go on in the
//! middle of what is written next. So each read is followed by a look at the file's first bytes, and fails if they
//! are no longer the same. No byte that is passed on can then be from after a rotation.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::bytes::{Bytes, decompressed, is_compressed};
use super::fingerprint::CHANGED;
use super::known_file::{Checksum, END_BYTES};
use crate::error::lock;

#[derive(Debug)]
struct Shared {
    file: Mutex<File>,
    start: Vec<u8>,
    was_rewritten: AtomicBool,
    breaks_off: AtomicBool,
}

/// Its clones share the one open file.
#[derive(Debug, Clone)]
pub(crate) struct HeldFile {
    shared: Arc<Shared>,
    /// When it was opened.
    pub size: u64,
    pub is_compressed: bool,
}

impl HeldFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, mut start) = (File::open(path)?, Vec::new());
        let size = file.metadata()?.len();
        (&file).take(size.min(END_BYTES)).read_to_end(&mut start)?;
        Ok(Self {
            size,
            is_compressed: is_compressed(&start),
            shared: Arc::new(Shared {
                file: file.into(),
                start,
                was_rewritten: false.into(),
                breaks_off: false.into(),
            }),
        })
    }

    /// Whether a read has failed since the file was emptied or written anew.
    pub fn was_rewritten(&self) -> bool {
        self.shared.was_rewritten.load(Ordering::Relaxed)
    }

    /// Whether a read has found its compressed stream to end too soon.
    pub fn breaks_off(&self) -> bool {
        self.shared.breaks_off.load(Ordering::Relaxed)
    }

    /// Fills the buffer, whose end must lie within the file's size.
    fn read_at(&self, place: u64, into: &mut [u8]) -> io::Result<()> {
        let (mut file, mut start) = (lock(&self.shared.file), vec![0; self.shared.start.len()]);
        let mut read = |place, into: &mut [u8]| {
            file.seek(SeekFrom::Start(place))
                .and_then(|_| file.read_exact(into))
        };
        match read(place, into).and_then(|()| read(0, &mut start)) {
            Ok(()) if start == self.shared.start => Ok(()),
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
            _ => {
                self.shared.was_rewritten.store(true, Ordering::Relaxed);
                Err(io::Error::other(CHANGED))
            }
        }
    }

    /// Bytes as they are stored.
    pub fn stored(&self, range: Range<u64>) -> Bytes {
        Box::new(Stored(self.clone(), range))
    }

    /// What its first so many bytes hold, without any compression.
    pub fn plain(&self, bytes: u64) -> io::Result<Bytes> {
        self.unpacked(bytes, false)
    }

    /// The same, but a compressed stream that breaks off just ends there.
    pub fn plain_so_far(&self, bytes: u64) -> io::Result<Bytes> {
        self.unpacked(bytes, true)
    }

    fn unpacked(&self, bytes: u64, may_break_off: bool) -> io::Result<Bytes> {
        let (plain, _) = decompressed(self.stored(0..bytes))?;
        Ok(Box::new(Unpacked {
            plain,
            file: self.clone(),
            may_break_off,
        }))
    }

    /// Up to so many of its first plain bytes.
    pub fn plain_start(&self, bytes: u64) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.plain_so_far(self.size)?
            .take(bytes)
            .read_to_end(&mut start)?;
        Ok(start)
    }

    /// It unpacks a compressed file to its end.
    pub fn plain_size(&self) -> io::Result<u64> {
        match self.is_compressed {
            true => io::copy(&mut self.plain_so_far(self.size)?, &mut io::sink()),
            false => Ok(self.size),
        }
    }

    /// Its first so many bytes, as they are stored. `None` if it has fewer.
    pub fn by_ends(&self, bytes: u64) -> io::Result<Option<Checksum>> {
        (bytes <= self.size)
            .then(|| Checksum::of_ends(bytes, |place, into| self.read_at(place, into)))
            .transpose()
    }

    /// The same for its plain bytes.
    pub fn by_plain_ends(&self, bytes: u64) -> io::Result<Option<Checksum>> {
        if !self.is_compressed {
            return self.by_ends(bytes);
        }
        let found = Checksum::of_ends(bytes, |place, into| {
            let mut plain = self.plain_so_far(self.size)?;
            io::copy(&mut plain.by_ref().take(place), &mut io::sink())?;
            plain.read_exact(into)
        });
        match found {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn ends_with(&self, ending: &[u8]) -> io::Result<bool> {
        let Some(place) = self.size.checked_sub(ending.len() as u64) else {
            return Ok(false);
        };
        let mut found = vec![0; ending.len()];
        self.read_at(place, &mut found).map(|()| found == ending)
    }

    /// The bytes up to the last line end. What follows may be half a character.
    pub fn whole_lines(&self) -> io::Result<u64> {
        const STEP: u64 = 1 << 16;
        let mut end = self.size;
        while end > 0 {
            let start = end.saturating_sub(STEP);
            let mut block = vec![0; ((end + 1).min(self.size) - start) as usize];
            self.read_at(start, &mut block)?;
            if let Some(last) = memchr::memrchr2(b'\n', b'\r', &block[..(end - start) as usize]) {
                // In UTF-16, a zero may belong to the line end.
                let is_wide =
                    block.get(last + 1) == Some(&0) && (start + last as u64).is_multiple_of(2);
                return Ok(start + last as u64 + 1 + u64::from(is_wide));
            }
            end = start;
        }
        Ok(0)
    }
}

/// With the places that are left to read.
struct Stored(HeldFile, Range<u64>);

impl Read for Stored {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Self(file, rest) = self;
        let count = rest.end.saturating_sub(rest.start).min(into.len() as u64) as usize;
        if count > 0 {
            file.read_at(rest.start, &mut into[..count])?;
            rest.start += count as u64;
        }
        Ok(count)
    }
}

struct Unpacked {
    plain: Bytes,
    file: HeldFile,
    may_break_off: bool,
}

impl Read for Unpacked {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.plain.read(into) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.file.shared.breaks_off.store(true, Ordering::Relaxed);
                if self.may_break_off {
                    Ok(0)
                } else {
                    Err(error)
                }
            }
            read => read,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_byte_from_after_a_truncation_is_passed_on() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, "old 1\nold 2\n").unwrap();
        let held = HeldFile::open(&path).unwrap();
        let (mut bytes, mut line) = (held.stored(0..held.size), [0; 6]);
        bytes.read_exact(&mut line).unwrap();
        std::fs::write(&path, "new 3\nnew 4\nnew 5\n").unwrap();
        assert!(bytes.read_exact(&mut line).is_err() && held.was_rewritten());
    }
}
