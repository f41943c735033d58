//! The files of an input that grows from run to run, checked against a checkpoint's position.
//!
//! ```text
//! done ─ done ─ current ─ new ─ new
//!               ╰── this run reads these, from a place in the first ──╯
//! ```
//!
//! A file that is done may have been deleted, but must not have changed. The length of each file is fixed when the run
//! opens it, so that the position always names bytes that were really read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use datafusion::common::Result;

use super::bytes::plain_bytes;
use super::fingerprint::CHANGED;
use super::known_file::KnownFile;
use super::listing::DataFile;
use crate::source::error::{Change, ReadError, cannot_read};
use crate::source::position::{FilePlace, Position, Start, Trail, Turn};

#[derive(Debug, Clone)]
pub(crate) struct GrowingFile {
    pub file: DataFile,
    /// As much of it as this run reads.
    pub known: KnownFile,
    /// The file may still grow, so a last line without a line break is not a complete row yet.
    pub may_grow: bool,
}

#[derive(Debug)]
pub(crate) struct GrowingFiles {
    done: Vec<KnownFile>,
    /// The files that this run reads. There is at least one.
    pub unread: Vec<GrowingFile>,
    /// Where it starts in the first of them.
    pub start: FilePlace,
    /// Each mark is the number of one of those files, and a place in it.
    pub trail: Trail<(usize, FilePlace)>,
}

impl GrowingFiles {
    /// `listed` are all of the input's files, in order. Only a file of text can be appended to.
    ///
    /// # Errors
    ///
    /// If the files up to the start's position are not those that it was taken from.
    pub fn new(
        location: &str,
        mut listed: Vec<DataFile>,
        start: &Start,
        is_text: bool,
    ) -> Result<Self> {
        let changed = |name: &str, how| Err(ReadError::NotAsBefore(name.to_owned(), how).into());
        let mut done = Vec::new();
        let place = match &start.position {
            None => FilePlace::default(),
            Some(Position::Files {
                done: known,
                current,
                place,
            }) => {
                let before = listed
                    .iter()
                    .take_while(|file| file.name_within(location) < current.name);
                for file in listed.drain(..before.count()) {
                    let name = file.name_within(location);
                    let Ok(found) = known.binary_search_by(|known| known.name.cmp(&name)) else {
                        return changed(&file.name, Change::SortsEarly);
                    };
                    check(&file, &known[found], false)?;
                    done.push(known[found].clone());
                }
                match listed.first() {
                    Some(file) if file.name_within(location) == current.name => {
                        check(file, current, is_text)?
                    }
                    _ => return changed(location, Change::FileGone(current.name.clone())),
                }
                place.clone()
            }
            Some(_) => return changed(location, Change::OtherKind),
        };

        let last = listed.len() - 1;
        let unread = |(number, file): (usize, DataFile)| {
            let is_open = is_text && start.turn != Turn::Last && number == last;
            let may_grow = is_open && !plain_bytes(&file)?.1;
            let failed = |error| cannot_read(&file.name, error);
            let bytes = match may_grow {
                true => whole_lines(&file.path, file.size()?).map_err(failed)?,
                false => file.size()?,
            };
            let known = KnownFile::by_its_ends(&file.name_within(location), &file.path, bytes)
                .map_err(failed)?;
            Ok(GrowingFile {
                file,
                known,
                may_grow,
            })
        };
        Ok(Self {
            unread: listed
                .into_iter()
                .enumerate()
                .map(unread)
                .collect::<Result<_>>()?,
            trail: Trail::starting_at((0, place.clone())),
            start: place,
            done,
        })
    }

    /// The position after so many rows of this run.
    pub fn position(&self, rows: u64) -> Position {
        let ((file, mut place), further_rows) = self.trail.at(rows);
        debug_assert!(
            further_rows == 0 || place.text.is_none(),
            "text can be resumed only between batches"
        );
        place.rows += further_rows;
        let read = self.unread[..file].iter().map(|file| &file.known);
        let done = self.done.iter().chain(read).cloned().collect();
        let current = self.unread[file].known.clone();
        Position::Files {
            done,
            current,
            place,
        }
    }
}

fn check(file: &DataFile, known: &KnownFile, may_have_grown: bool) -> Result<()> {
    let difference = known.difference_from(&file.path);
    let how = match difference.map_err(|error| cannot_read(&file.name, error))? {
        Some(how) => how,
        None if !may_have_grown && file.size()? > known.bytes => Change::Grown,
        None => return Ok(()),
    };
    Err(ReadError::NotAsBefore(file.name.clone(), how).into())
}

/// The bytes up to the last line end. What follows may be half a character.
fn whole_lines(path: &Path, size: u64) -> io::Result<u64> {
    const STEP: u64 = 1 << 16;
    let mut file = File::open(path)?;
    let (mut end, mut block) = (size, Vec::new());
    while end > 0 {
        let start = end.saturating_sub(STEP);
        block.clear();
        file.seek(SeekFrom::Start(start))?;
        file.by_ref()
            .take(end - start + 1)
            .read_to_end(&mut block)?;
        let searched = block
            .get(..(end - start) as usize)
            .ok_or_else(|| io::Error::other(CHANGED))?;
        if let Some(last) = memchr::memrchr2(b'\n', b'\r', searched) {
            // In UTF-16, a zero may belong to the line end.
            let is_wide =
                block.get(last + 1) == Some(&0) && (start + last as u64).is_multiple_of(2);
            return Ok(start + last as u64 + 1 + u64::from(is_wide));
        }
        end = start;
    }
    Ok(0)
}
