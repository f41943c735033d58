//! A temporary file whose errors say where it is.
//!
//! Copies of pipes, downloads and unpacked files go into these. If the disk is full, the user must learn that it is the
//! one for temporary files.

use std::fs::File;
use std::io::{self, Write};

use tempfile::{NamedTempFile, TempPath};

use crate::columnar::no_room_in;

pub(crate) struct Scratch(File);

impl Scratch {
    /// The file is deleted with the path.
    pub fn create() -> io::Result<(Self, TempPath)> {
        let (file, path) = NamedTempFile::with_prefix("timejoin-")
            .map_err(located)?
            .into_parts();
        Ok((Self(file), path))
    }
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(located)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(located)
    }
}

fn located(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), no_room_in(&std::env::temp_dir(), error))
}
