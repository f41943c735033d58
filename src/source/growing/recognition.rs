//! Finds each file that a job has seen among those that are there now, by its content.
//!
//! It is looked for under its own name first. If it is not there, it may have been renamed, compressed, or copied and
//! emptied, and any file that nothing else claims may be it. No file is claimed twice, so two that merely hold the same
//! rows stay two, as they are in a plain run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use datafusion::common::Result;

use super::listing::{Found, beginnings, folders_in};
use crate::source::position::SeenFile;
use crate::source::store::held_file::HeldFile;
use crate::source::store::known_file::Checksum;

/// Enough to tell nearly any two files apart.
const COMPARED_FIRST: u64 = 4096;

pub(super) struct Recognised<'a> {
    /// For each file that is there: what the job knows of it, brought up to date.
    pub seen: Vec<Option<SeenFile>>,
    /// Those that are nowhere.
    pub lost: Vec<(&'a str, &'a SeenFile)>,
}

pub(super) fn recognise<'a>(
    known: &'a BTreeMap<String, SeenFile>,
    files: &[Found],
) -> Result<Recognised<'a>> {
    let places: HashMap<_, _> = files
        .iter()
        .enumerate()
        .map(|(place, found)| (&found.name, place))
        .collect();
    let (mut seen, mut moved) = (vec![None; files.len()], Vec::new());
    for (name, earlier) in known {
        let same = match places.get(name).map(|place| &files[*place]) {
            Some(found) if earlier.stamp.is_some() && earlier.stamp == found.stamp_text => {
                Some(earlier.clone())
            }
            Some(found) => probe(found, |held| as_it_is_now(name, earlier, found, held))?,
            None => None,
        };
        match same {
            Some(same) => seen[places[name]] = Some(same),
            None => moved.push((name.as_str(), earlier)),
        }
    }

    // One pass over the starts of the unclaimed files spares a comparison of each with each.
    let lengths = BTreeSet::from_iter(
        moved
            .iter()
            .filter_map(|(_, file)| Some(file.head?.bytes as usize)),
    );
    let unclaimed = Vec::from_iter((0..files.len()).filter(|place| seen[*place].is_none()));
    let mut by_head: HashMap<Checksum, Vec<usize>> = HashMap::new();
    for (place, longest) in unclaimed.iter().zip(lengths.last().into_iter().cycle()) {
        let start = probe(&files[*place], |held| {
            held.plain_start(*longest as u64).map(Some)
        })?
        .unwrap_or_default();
        for head in lengths.iter().filter_map(|length| start.get(..*length)) {
            by_head
                .entry(Checksum::of_all(head))
                .or_default()
                .push(*place);
        }
    }

    let mut lost = Vec::new();
    for (name, earlier) in moved {
        let alike = earlier
            .head
            .map_or(Some(&unclaimed), |head| by_head.get(&head));
        let folders = folders_in(name);
        let mut best: Option<((u64, bool), usize, SeenFile)> = None;
        for &place in alike
            .into_iter()
            .flatten()
            .filter(|place| seen[**place].is_none())
        {
            let found = &files[place];
            // The same rows in another partition are other rows.
            if found.name == name || !(folders.is_empty() || folders == found.file.partitions) {
                continue;
            }
            let matched = probe(found, |held| {
                let same = as_it_is_now(name, earlier, found, held)?;
                let same = same.map_or_else(
                    || as_an_earlier_copy(name, earlier, found, held),
                    |same| Ok(Some(same)),
                )?;
                same.map(|same| Ok(((held.plain_size()?, !held.is_compressed), place, same)))
                    .transpose()
            })?;
            // A backup holds less than the rotated file, and so does one that is being compressed.
            best = best
                .into_iter()
                .chain(matched)
                .max_by_key(|(merit, ..)| *merit);
        }
        match best {
            Some((_, place, same)) => seen[place] = Some(same),
            None => lost.push((name, earlier)),
        }
    }
    Ok(Recognised { seen, lost })
}

/// A neighbour may be anything, so one that cannot be read is just not the file that is looked for.
fn probe<T>(
    found: &Found,
    read: impl FnOnce(&HeldFile) -> io::Result<Option<T>>,
) -> Result<Option<T>> {
    match found.with_open(read) {
        Err(_) if found.beside.is_some() => Ok(None),
        probed => probed,
    }
}

/// `None` unless the file starts with what was seen under `name`, as it was or compressed.
pub(super) fn as_it_is_now(
    name: &str,
    earlier: &SeenFile,
    found: &Found,
    held: &HeldFile,
) -> io::Result<Option<SeenFile>> {
    let (content, mut now) = (earlier.content, moved_to(name, earlier, found, held));
    let size = if held.by_ends(content.bytes)? == Some(content) {
        held.size
    } else if held.is_compressed
        && !earlier.is_compressed
        && held.by_plain_ends(content.bytes)? == Some(content)
    {
        let size = held.plain_size()?;
        now.content = held.by_ends(held.size)?.unwrap_or(content);
        now.read_bytes = (earlier.read_bytes == Some(size)).then_some(held.size);
        size
    } else {
        return Ok(None);
    };
    // These may hold no more than a header, which any other file starts with too.
    let is_known_whole = earlier.is_passed_over
        || (earlier.head.is_none() && earlier.read_bytes.is_some() && found.name != name);
    Ok((!is_known_whole || size == content.bytes).then_some(now))
}

/// For a file with the same first row. `copytruncate` loses the lines between its two steps, which a job may well have
/// read, so its copy can be the shorter one. And of a compressed file that is unpacked, only the first row is known.
fn as_an_earlier_copy(
    name: &str,
    earlier: &SeenFile,
    found: &Found,
    held: &HeldFile,
) -> io::Result<Option<SeenFile>> {
    let now = moved_to(name, earlier, found, held);
    let is_related = now.rotated_from.is_some() || name.starts_with(&found.name);
    let differs_by_form = earlier.is_compressed || held.plain_size()? < earlier.content.bytes;
    if earlier.is_passed_over || earlier.head.is_none() || !is_related || !differs_by_form {
        return Ok(None);
    }
    Ok(held.by_ends(held.size)?.map(|content| SeenFile {
        content,
        read_bytes: None,
        ..now
    }))
}

fn moved_to(name: &str, earlier: &SeenFile, found: &Found, held: &HeldFile) -> SeenFile {
    let first_name = earlier.rotated_from.as_deref().unwrap_or(name);
    let is_rotated = found.name != first_name && found.name.starts_with(first_name);
    SeenFile {
        stamp: found.stamp_text.clone(),
        is_compressed: held.is_compressed,
        rotated_from: is_rotated.then(|| first_name.to_owned()),
        ..earlier.clone()
    }
}

/// The files by their names and by those that they were rotated from.
pub(super) struct Originals<'a>(HashMap<&'a str, Vec<&'a Found>>);

impl<'a> Originals<'a> {
    pub fn among(files: &'a [Found], seen: &'a [Option<SeenFile>]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (found, seen) in files.iter().zip(seen) {
            let first_name = seen.as_ref().and_then(|seen| seen.rotated_from.as_deref());
            first_name
                .into_iter()
                .chain([found.name.as_str()])
                .for_each(|name| by_name.entry(name).or_default().push(found));
        }
        Self(by_name)
    }

    /// Whether an unclaimed file is named after another, and holds just the start of that one. So it is in the middle
    /// of a rotation, when the copy is made and the original is still there.
    pub fn has_one_for(&self, copy: &Found) -> Result<bool> {
        let originals = beginnings(&copy.name)
            .filter_map(|start| self.0.get(start))
            .flatten();
        for original in
            originals.filter(|original| original.file.partitions == copy.file.partitions)
        {
            let is_its_start = probe(copy, |copy| {
                let Ok(original) = HeldFile::open(&original.file.path) else {
                    return Ok(None);
                };
                let start = original.plain_start(COMPARED_FIRST).unwrap_or_default();
                if !start.starts_with(&copy.plain_start(COMPARED_FIRST)?) {
                    return Ok(None);
                }
                let size = copy.plain_size()?;
                Ok((original.by_plain_ends(size)? == copy.by_plain_ends(size)?).then_some(()))
            })?;
            if is_its_start.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
