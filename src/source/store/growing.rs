//! The files of a growing input that are still to be read, checked against those that were.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

use super::bytes;
use super::fingerprint::CHANGED;
use super::known_file::KnownFile;
use super::listing::{DataFile, cannot_read};
use super::selection::{Selection, is_glob};
use crate::source::position::{Bookmark, FilePlace, InputPosition, Locate, Trail};

#[derive(Debug, Clone)]
pub(crate) struct UnreadFile {
    pub file: DataFile,
    /// As much of it as this run reads.
    pub known: KnownFile,
    /// Its end is no end of a row.
    pub may_grow: bool,
}

#[derive(Debug)]
pub(crate) struct UnreadFiles {
    done: Vec<KnownFile>,
    pub files: Vec<UnreadFile>,
    /// In the first of them.
    pub start: FilePlace,
    pub trail: Trail<Bookmark>,
}

/// What may become of an input's last file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastFile {
    Sealed,
    /// Lines are appended to it, and the last may be unfinished.
    Growing,
    /// It may have grown, and is now read to its very end.
    Finishing,
}

pub(crate) fn not_as_before(name: &str, how: &str) -> DataFusionError {
    exec_datafusion_err!(
        "{name} is not what the checkpoint has read before: {how}; put it back as it was, or start a new checkpoint"
    )
}

/// Below the folder, so that the whole input can move. A single file has none.
pub(crate) fn name_within(location: &str, file: &DataFile) -> String {
    let is_pattern = is_glob(location) && !Path::new(location).exists();
    let root = is_pattern.then(|| Selection::glob(location).ok()).flatten();
    let below = file
        .path
        .strip_prefix(root.as_ref().map_or(location, |selection| &selection.root));
    below
        .unwrap_or(&file.path)
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

impl UnreadFiles {
    /// `listed` are all of the input's files, in order.
    pub fn new(
        location: &str,
        listed: Vec<DataFile>,
        earlier: Option<&InputPosition>,
        last: LastFile,
    ) -> Result<Self> {
        let (mut done, mut start, mut listed) = (
            Vec::new(),
            FilePlace::default(),
            listed.into_iter().peekable(),
        );
        if let Some(earlier) = earlier {
            let InputPosition::Files {
                done: known,
                current,
                place,
            } = earlier
            else {
                return Err(not_as_before(location, "that was another kind of input"));
            };
            while let Some(file) = listed.next_if(|file| name_within(location, file) < current.name)
            {
                let name = name_within(location, &file);
                let Ok(found) = known.binary_search_by(|known| known.name.cmp(&name)) else {
                    return Err(not_as_before(
                        &file.name,
                        "it is new, but sorts before files that are read",
                    ));
                };
                check(&file, &known[found], false)?;
                done.push(known[found].clone());
            }
            let Some(file) = listed
                .peek()
                .filter(|file| name_within(location, file) == current.name)
            else {
                return Err(not_as_before(
                    location,
                    &format!("the file '{}' is gone", current.name),
                ));
            };
            check(file, current, last != LastFile::Sealed)?;
            start = place.clone();
        }

        let count = listed.len();
        let unread = |(place, file): (usize, DataFile)| {
            let may_grow =
                last == LastFile::Growing && place + 1 == count && !bytes::open(&file)?.1;
            let size = file.size()?;
            let bytes = if may_grow {
                whole_lines(&file.path, size)
            } else {
                Ok(size)
            };
            let known = bytes.and_then(|bytes| {
                KnownFile::by_its_ends(&name_within(location, &file), &file.path, bytes)
            });
            Ok(UnreadFile {
                known: known.map_err(|error| cannot_read(&file.name, error))?,
                file,
                may_grow,
            })
        };
        Ok(Self {
            files: listed.enumerate().map(unread).collect::<Result<_>>()?,
            trail: Trail::starting_at(Bookmark {
                file: 0,
                place: start.clone(),
            }),
            done,
            start,
        })
    }

    pub fn locator(self: Arc<Self>) -> Locate {
        Box::new(move |rows| {
            let (Bookmark { file, mut place }, further_rows) = self.trail.at(rows[0]);
            place.rows += further_rows;
            let read = self.files[..file].iter().map(|file| file.known.clone());
            InputPosition::Files {
                done: self.done.iter().cloned().chain(read).collect(),
                current: self.files[file].known.clone(),
                place,
            }
        })
    }
}

fn check(file: &DataFile, known: &KnownFile, may_have_grown: bool) -> Result<()> {
    match known
        .difference_from(&file.path)
        .map_err(|error| cannot_read(&file.name, error))?
    {
        Some(how) => Err(not_as_before(&file.name, &how)),
        None if !may_have_grown && file.size()? > known.bytes => Err(not_as_before(
            &file.name,
            "it has grown, which only the last file of text may",
        )),
        None => Ok(()),
    }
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
