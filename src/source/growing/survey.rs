//! What has become of an input's files since a position: which have more to read, which are new, and which are gone.
//!
//! A file that is gone is no loss if it had been read to its end, and nothing says that it may have had more. Any other
//! is a gap, which stops the job unless the user accepts it. Only files that have changed are opened.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;

use super::listing::{Found, Listing, Stamp, beginnings};
use super::recognition::{Originals, Recognised, recognise};
use super::text::{first_row_of, place_after_bytes, place_at_line};
use super::typed::is_complete;
use crate::source::error::{Change, Gap, ReadError, cannot_read};
use crate::source::format::detect::{InputFormat, format_of};
use crate::source::input::{Input, TextInput};
use crate::source::position::{FilesPosition, SeenFile, Turn};
use crate::source::schema::guess::Guess;
use crate::source::store::held_file::HeldFile;
use crate::source::store::known_file::Checksum;
use crate::spec::counted;

/// Of a file that is not read as text, so many bytes count as its head.
const HEAD_BYTES: u64 = 256;
/// With fewer bytes, the start of any format would pass for text.
const FEWEST_BYTES: u64 = 8;
/// A survey that has run into a rotation is made again, so often at most.
pub(super) const ATTEMPTS: u32 = 20;

/// A file with rows that have not been read.
#[derive(Debug, Clone)]
pub(super) struct Unread {
    pub found: Found,
    /// `None` unless the job sees it for the first time.
    pub format: Option<InputFormat>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub files: BTreeMap<String, SeenFile>,
    pub unread: Vec<Unread>,
    /// The input's own files that are not complete enough to be read.
    pub unfinished: Vec<Found>,
    /// Those of its own that have no row, or none yet.
    pub rowless: Vec<Found>,
    pub listed: Vec<Found>,
    pub is_one_file: bool,
    gaps: Vec<Gap>,
}

enum Inspected {
    Rows(InputFormat, SeenFile),
    Rowless,
    Unfinished,
}

pub(super) struct Surveyor<'a> {
    pub input: &'a Input,
    pub text: &'a Arc<TextInput>,
    pub position: &'a FilesPosition,
    /// The job has not looked at the input before, so any neighbour is older than the job.
    pub is_first: bool,
    pub accepts_gap: bool,
}

impl Surveyor<'_> {
    pub fn survey(&self) -> Result<Survey> {
        let (mut attempt, mut before) = (0, None);
        let survey = loop {
            attempt += 1;
            let listing = Listing::of(self.input, &self.position.files);
            let stamps = listing
                .iter()
                .flat_map(|listing| &listing.files)
                .map(|found| (found.name.clone(), found.stamp));
            let stamps = Vec::from_iter(stamps);
            let surveyed = listing.and_then(|listing| self.survey_of(listing));
            let is_in_doubt = match &surveyed {
                Ok(survey) if survey.gaps.is_empty() => self.has_moved_meanwhile(survey),
                // A failure counts only if a second listing finds the same files.
                _ => !before
                    .replace(stamps.clone())
                    .is_some_and(|before| are_the_same_files(&before, &stamps)),
            };
            if !is_in_doubt || attempt == ATTEMPTS {
                break surveyed?;
            }
            std::thread::sleep(Duration::from_millis(10) * attempt);
        };
        self.settle_gaps(survey)
    }

    /// Whether a file that had to be opened was emptied or replaced since it was listed.
    fn has_moved_meanwhile(&self, survey: &Survey) -> bool {
        let earlier = |found: &Found| {
            self.position
                .files
                .get(&found.name)
                .and_then(|seen| seen.stamp.as_ref())
        };
        let mut opened = survey.listed.iter().filter(|found| {
            earlier(found).is_none_or(|stamp| found.stamp_text.as_ref() != Some(stamp))
        });
        opened.any(Found::has_moved)
    }

    fn settle_gaps(&self, mut survey: Survey) -> Result<Survey> {
        for gap in std::mem::take(&mut survey.gaps) {
            if !self.accepts_gap {
                return Err(ReadError::RowsGone(gap).into());
            }
            let finding = format!("{}, and {}", gap.how, gap.read);
            let advice = "under `accept_gap` the job goes on without what is gone";
            self.input.report.tell(
                &gap.file,
                Guess::warning(format!("gap in {}", gap.file), finding, advice),
            );
        }
        Ok(survey)
    }

    fn survey_of(&self, listing: Listing) -> Result<Survey> {
        let Recognised { mut seen, lost } = recognise(&self.position.files, &listing.files)?;
        let mut survey = Survey {
            is_one_file: listing.is_one_file,
            ..Survey::default()
        };
        for (name, earlier) in lost
            .into_iter()
            .filter(|(_, earlier)| !earlier.is_passed_over)
        {
            survey
                .gaps
                .extend(self.gap_for(name, earlier, &listing, &mut seen)?);
        }
        // While a file is under its own name, nothing has been rotated from it.
        let stayed = listing
            .files
            .iter()
            .zip(&seen)
            .filter(|(_, seen)| seen.is_some());
        let stayed = HashSet::<_>::from_iter(stayed.map(|(found, _)| &found.name));
        let originals = Originals::among(&listing.files, &seen);
        for (found, seen) in listing.files.iter().zip(&seen) {
            let (format, seen) = match (seen, &found.beside) {
                (Some(seen), _) => (None, self.with_place(found, seen)?),
                (None, Some(_)) if found.has_temporary_name() => continue,
                (None, None) if found.has_temporary_name() => {
                    survey.unfinished.push(found.clone());
                    continue;
                }
                _ if originals.has_one_for(found)? => continue,
                (None, Some(beside)) => {
                    match self.neighbour(found, !self.is_first && !stayed.contains(beside)) {
                        Some(neighbour) => neighbour,
                        None => continue,
                    }
                }
                (None, None) => match self.inspect(found)? {
                    Inspected::Rows(format, seen) => (Some(format), seen),
                    Inspected::Rowless => {
                        survey.rowless.push(found.clone());
                        continue;
                    }
                    Inspected::Unfinished => {
                        survey.unfinished.push(found.clone());
                        continue;
                    }
                },
            };
            if !seen.is_passed_over && seen.read_bytes != Some(found.stamp.size) {
                survey.unread.push(Unread {
                    found: found.clone(),
                    format,
                });
            }
            survey.files.insert(found.name.clone(), seen);
        }
        survey.listed = listing.files;
        Ok(survey)
    }

    /// Format 1 kept no place in a file that was read to its end, since it could not grow.
    fn with_place(&self, found: &Found, seen: &SeenFile) -> Result<SeenFile> {
        let mut seen = seen.clone();
        if let (None, None, Some(bytes)) = (
            seen.head,
            &seen.text,
            seen.read_bytes.filter(|bytes| *bytes < found.stamp.size),
        ) {
            seen.text = Some(place_after_bytes(self.text, found, bytes)?);
        }
        if seen.head.is_none()
            && seen.read_bytes != Some(found.stamp.size)
            && let Inspected::Rows(_, now) = self.inspect(found)?
        {
            seen.head = now.head;
        }
        Ok(seen)
    }

    /// For a file that is nowhere. If it was only edited, `seen` gets the place to go on from.
    fn gap_for(
        &self,
        name: &str,
        earlier: &SeenFile,
        listing: &Listing,
        seen: &mut [Option<SeenFile>],
    ) -> Result<Option<Gap>> {
        let in_its_place = listing
            .files
            .iter()
            .zip(seen)
            .find(|(found, seen)| found.name == name && seen.is_none());
        let how = match &in_its_place {
            None => Change::Missing,
            Some((found, _)) if found.stamp.size < earlier.content.bytes => Change::Shorter {
                now: found.stamp.size,
                before: earlier.content.bytes,
            },
            Some(_) => Change::Content,
        };
        // The oldest of the rotated files makes room for the next, which is no sign that it had more rows.
        let is_rotated = earlier.rotated_from.is_some()
            || beginnings(name).any(|start| self.position.files.contains_key(start));
        let may_have_had_more = !is_rotated && (in_its_place.is_some() || listing.is_one_file);
        let mut read = match (&earlier.text, earlier.rows) {
            _ if earlier.is_new() => "none of its rows had been read".to_owned(),
            (Some(text), _) => format!(
                "its lines from {} on, if it had any, were never read",
                text.line
            ),
            (None, 0) => "any rows that it gained were never read".to_owned(),
            (None, rows) => format!(
                "only its first {} had been read",
                counted(rows as usize, "row")
            ),
        };
        let mut is_edited = false;
        if let (Some((found, seen)), Some(text), Some(head)) =
            (in_its_place, &earlier.text, earlier.head)
            && Checksum::of_all(&found.with_open(|held| held.plain_start(head.bytes))?) == head
            && let Inspected::Rows(_, now) = self.inspect(found)?
        {
            read = format!("what is now above its line {} counts as read", text.line);
            let text = Some(place_at_line(self.text, found, text.line)?);
            (*seen, is_edited) = (
                Some(SeenFile {
                    text,
                    rows: earlier.rows,
                    ..now
                }),
                true,
            );
        }
        let is_gap = is_edited || may_have_had_more || earlier.read_bytes.is_none();
        Ok(is_gap.then(|| Gap {
            file: listing.path_of(name),
            how,
            read,
        }))
    }

    /// A neighbour that the job has not seen. It holds rows of the input if it `can_be_rotated` and looks like one.
    fn neighbour(
        &self,
        found: &Found,
        can_be_rotated: bool,
    ) -> Option<(Option<InputFormat>, SeenFile)> {
        let (format, seen) = match can_be_rotated.then(|| self.inspect(found)) {
            Some(Ok(Inspected::Rows(format, seen))) => (Some(format), seen),
            Some(Ok(Inspected::Rowless | Inspected::Unfinished)) => return None,
            Some(Err(error)) => {
                let finding = format!(
                    "it is named like a rotated file, but is passed over: {}",
                    error.find_root().message()
                );
                let advice = "if it holds rows of the input, mend it, and the job reads them at the next rotation";
                let guess = Guess::warning_with_options(
                    format!("neighbour {}", found.name),
                    finding,
                    advice,
                );
                self.input.report.tell(&found.file.name, guess);
                return None;
            }
            None => (None, passed_over(found)?),
        };
        Some((
            format,
            SeenFile {
                rotated_from: found.beside.clone(),
                ..seen
            },
        ))
    }

    fn inspect(&self, found: &Found) -> Result<Inspected> {
        let (name, failed) = (&found.file.name, |error| {
            cannot_read(&found.file.name, error)
        });
        let held = HeldFile::open(&found.file.path).map_err(failed)?;
        let is_last_turn = self.input.start.turn == Turn::Last;
        let start = held.plain_start(HEAD_BYTES).map_err(failed)?;
        if held.size == 0 {
            return Ok(Inspected::Rowless);
        }
        if (start.len() as u64) < FEWEST_BYTES
            && !start.contains(&b'\n')
            && (held.breaks_off() || !is_last_turn)
        {
            return Ok(Inspected::Unfinished);
        }
        let (format, _) = format_of(
            name,
            held.plain_so_far(held.size).map_err(failed)?,
            &self.input.options,
        )?;
        let head = match format {
            InputFormat::Text => match first_row_of(self.text, found, &held, is_last_turn)? {
                Some(bytes) => held.plain_start(bytes).map_err(failed)?,
                None if held.breaks_off()
                    || held.whole_lines().map_err(failed)? < held.size
                        && !held.is_compressed
                        && !found.is_at_rest()
                        && !is_last_turn =>
                {
                    return Ok(Inspected::Unfinished);
                }
                None => return Ok(Inspected::Rowless),
            },
            _ if is_complete(format, &held, found.is_at_rest() || is_last_turn)
                .map_err(failed)? =>
            {
                start
            }
            _ => return Ok(Inspected::Unfinished),
        };
        let is_plain_text = format == InputFormat::Text && !held.is_compressed;
        let known_bytes = if is_plain_text {
            head.len() as u64
        } else {
            held.size
        };
        Ok(Inspected::Rows(
            format,
            seen_so_far(found, &held, known_bytes, &head).map_err(failed)?,
        ))
    }
}

/// A file that only grows is the same file.
fn are_the_same_files(before: &[(String, Stamp)], now: &[(String, Stamp)]) -> bool {
    let is_same = |(before, now): (&(String, Stamp), &(String, Stamp))| {
        before.0 == now.0 && now.1.goes_on_from(before.1)
    };
    before.len() == now.len() && before.iter().zip(now).all(is_same)
}

fn seen_so_far(
    found: &Found,
    held: &HeldFile,
    bytes: u64,
    head: &[u8],
) -> std::io::Result<SeenFile> {
    let content = held
        .by_ends(bytes)?
        .ok_or(std::io::ErrorKind::UnexpectedEof)?;
    Ok(SeenFile {
        head: Some(Checksum::of_all(head)),
        stamp: found.stamp_text.clone(),
        is_compressed: held.is_compressed,
        ..SeenFile::unread(content)
    })
}

/// A neighbour as one that is never to be read. `None` if it is empty, or cannot be opened.
pub(super) fn passed_over(found: &Found) -> Option<SeenFile> {
    let seen = found
        .with_open(|held| seen_so_far(found, held, held.size, &held.plain_start(HEAD_BYTES)?))
        .ok()?;
    (seen.content.bytes > 0).then(|| SeenFile {
        is_passed_over: true,
        rotated_from: found.beside.clone(),
        ..seen
    })
}
