//! The one check of a run's outputs against its inputs, and against each other.
//!
//! It runs before anything is read. Names are compared by what they lead to, so `./a.csv`, a link to it and
//! `< a.csv` are all one file. It lives beside the readers because it must know which files a folder or a glob
//! would take.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;

use super::store::listing::list;
use super::store::location::{Location, name_of};
use super::store::selection::{Selection, is_glob};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Something that a run writes.
#[derive(Debug, Clone)]
pub(crate) struct OutputPlace {
    /// How messages name it, such as `-o a.csv`.
    label: String,
    location: String,
    /// For a folder: a name like those of the files that it gains.
    gains: Option<String>,
    /// Whether `force` is given, where that lets it replace an input.
    force: Option<bool>,
}

impl OutputPlace {
    pub fn new(option: &str, location: &str) -> Self {
        Self {
            label: format!("{option} {location}"),
            location: location.to_owned(),
            gains: None,
            force: None,
        }
    }

    pub fn standard_output() -> Self {
        Self {
            label: "standard output".to_owned(),
            ..Self::new("", "/dev/stdout")
        }
    }

    /// It is a folder that gains files with names like this one.
    pub fn gaining(self, name: String) -> Self {
        Self {
            gains: Some(name),
            ..self
        }
    }

    /// It takes a file's place only after the last row is read, so with `force` that file may be an input.
    pub fn replacing_an_input(self, force: bool) -> Self {
        Self {
            force: Some(force),
            ..self
        }
    }
}

/// What a location leads to.
#[derive(Debug, PartialEq)]
enum Place {
    Path(PathBuf),
    /// In S3.
    Object(String),
    Topic {
        brokers: BTreeSet<String>,
        name: String,
    },
    /// A terminal, a socket or `/dev/null`, which any number can share.
    Shared,
}

/// The path without links, `.` and `..`. Its end need not exist.
fn resolved(path: &Path, links_left: usize) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    let Some((folder, last)) = path.parent().zip(path.components().next_back()) else {
        return path;
    };
    let folder = resolved(folder, links_left);
    match (last, fs::read_link(folder.join(last))) {
        (Component::ParentDir, _) => folder.parent().unwrap_or(&folder).to_owned(),
        (_, Ok(target)) if links_left > 0 => resolved(&folder.join(target), links_left - 1),
        _ => folder.join(last),
    }
}

#[cfg(unix)]
fn is_shared(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    fs::metadata(path)
        .is_ok_and(|found| found.file_type().is_char_device() || found.file_type().is_socket())
}

#[cfg(not(unix))]
fn is_shared(path: &Path) -> bool {
    path.starts_with("/dev")
}

/// `same_file` would open both, and a job must not open each of its old files in every run.
#[cfg(unix)]
fn are_linked(one: &Path, other: &Path) -> std::io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let identity = |path| fs::metadata(path).map(|found| (found.dev(), found.ino()));
    Ok(identity(one)? == identity(other)?)
}

#[cfg(not(unix))]
fn are_linked(one: &Path, other: &Path) -> std::io::Result<bool> {
    same_file::is_same_file(one, other)
}

impl Place {
    fn of(location: &str) -> Self {
        match Location::of(location) {
            Location::Topic(address) => {
                let (brokers, name) = address.split_once('/').unwrap_or((address, ""));
                let broker = |broker: &str| {
                    broker
                        .trim()
                        .to_lowercase()
                        .replace("localhost", "127.0.0.1")
                };
                Self::Topic {
                    brokers: brokers.split(',').map(broker).collect(),
                    name: name.to_owned(),
                }
            }
            Location::S3 => Self::Object(location.trim_end_matches('/').to_owned()),
            _ => {
                let from_url = url::Url::parse(location)
                    .ok()
                    .and_then(|url| url.to_file_path().ok());
                let path = from_url.unwrap_or(
                    if location == "-" {
                        "/dev/stdin"
                    } else {
                        location
                    }
                    .into(),
                );
                match is_shared(&path) {
                    true => Self::Shared,
                    false => Self::Path(resolved(&path, MOST_LINKS)),
                }
            }
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Shared, _) => false,
            (
                Self::Topic { brokers, name },
                Self::Topic {
                    brokers: others,
                    name: other,
                },
            ) => name == other && !brokers.is_disjoint(others),
            // Hard links are two paths to one file.
            (Self::Path(own), Self::Path(other)) if own.is_file() && other.is_file() => {
                own == other || are_linked(own, other).unwrap_or(false)
            }
            _ => self == other,
        }
    }

    /// The parts of its path below a folder.
    fn below(&self, folder: &Self) -> Option<Vec<String>> {
        match (self, folder) {
            (Self::Path(path), Self::Path(folder)) => Some(
                path.strip_prefix(folder)
                    .ok()?
                    .iter()
                    .map(|part| part.to_string_lossy().into_owned())
                    .collect(),
            ),
            (Self::Object(path), Self::Object(folder)) => {
                let rest = path
                    .strip_prefix(folder)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
                Some(rest.split('/').skip(1).map(str::to_owned).collect())
            }
            _ => None,
        }
    }
}

/// What an input reads now, and what it would read if it were there.
struct InputPlaces {
    /// The input itself, and each file in it.
    places: Vec<Place>,
    selection: Option<Selection>,
    /// Its root, and each folder that holds one of its files, which a link may lead to. Each has its parts below
    /// the root.
    folders: Vec<(Place, Vec<String>)>,
}

impl InputPlaces {
    fn at(location: &str) -> Self {
        let (path, is_remote) = (Path::new(location), Location::of(location) == Location::S3);
        let selection = match () {
            _ if is_glob(location) && !path.exists() => Selection::glob(location).ok(),
            _ if is_remote || path.is_dir() => Some(Selection::folder(location)),
            _ => None,
        };
        let (mut places, mut folders) = (vec![Place::of(location)], Vec::new());
        if let Some(Selection { root, .. }) = &selection {
            // An input that cannot be listed says so when it is opened.
            let files = if is_remote {
                Vec::new()
            } else {
                list(location).unwrap_or_default()
            };
            places.extend(files.iter().map(|file| Place::of(&file.name)));
            let inner = files
                .iter()
                .filter_map(|file| file.path.parent()?.strip_prefix(root).ok());
            for inner in inner.chain([Path::new("")]).collect::<BTreeSet<_>>() {
                let whole = Path::new(if root.is_empty() { "." } else { root }).join(inner);
                let parts = inner.iter().map(|part| part.to_string_lossy().into_owned());
                folders.push((Place::of(&whole.to_string_lossy()), parts.collect()));
            }
        }
        Self {
            places,
            selection,
            folders,
        }
    }

    fn would_take(&self, place: &Place, gains: Option<&String>) -> bool {
        let takes = |(folder, parts): &(Place, Vec<String>)| {
            let below = place.below(folder)?;
            let parts: Vec<&str> = parts
                .iter()
                .chain(&below)
                .map(String::as_str)
                .chain(gains.into_iter().flat_map(|name| name.split('/')))
                .collect();
            Some(self.selection.as_ref()?.takes(&parts))
        };
        self.folders
            .iter()
            .any(|folder| takes(folder) == Some(true))
    }
}

/// # Errors
///
/// If an output is also an input or another output, or would be read as an input by the next run.
pub(crate) fn check_outputs(inputs: &[&str], outputs: &[OutputPlace]) -> Result<()> {
    let places: Vec<_> = outputs
        .iter()
        .map(|output| Place::of(&output.location))
        .collect();
    for (number, (output, place)) in outputs.iter().zip(&places).enumerate() {
        for (earlier, earlier_place) in outputs.iter().zip(&places).take(number) {
            let is_inside = |inner: &Place, folder: &Place, gains: &Option<String>| {
                gains.is_some() && inner.below(folder).is_some()
            };
            if place.is_same_as(earlier_place) {
                return plan_err!(
                    "{} and {} name the same file: give each its own",
                    output.label,
                    earlier.label
                );
            }
            if is_inside(place, earlier_place, &earlier.gains)
                || is_inside(earlier_place, place, &output.gains)
            {
                return plan_err!(
                    "one of {} and {} lies inside the other: put them side by side",
                    output.label,
                    earlier.label
                );
            }
        }
    }

    // A pipe, which most runs write to, is in no folder, so then none needs listing.
    let is_in_a_folder = |place: &Place| {
        matches!(place, Place::Path(path) if !path.starts_with("/proc"))
            || matches!(place, Place::Object(_))
    };
    for location in inputs {
        let input = match places.iter().any(is_in_a_folder) {
            true => InputPlaces::at(location),
            false => InputPlaces {
                places: vec![Place::of(location)],
                selection: None,
                folders: Vec::new(),
            },
        };
        for (output, place) in outputs.iter().zip(&places) {
            let (label, gains) = (&output.label, &output.gains);
            if gains.is_none() && input.places.iter().any(|own| own.is_same_as(place)) {
                let advice = match output.force {
                    Some(true) => continue,
                    Some(false) => ", or give `force` to replace it",
                    None => "",
                };
                return plan_err!(
                    "{label} would overwrite the input {}: write to another place{advice}",
                    name_of(location)
                );
            }
            if input.would_take(place, gains.as_ref()) {
                return plan_err!(
                    "the next run would read {label} as a part of the input {location}: write to another place"
                );
            }
        }
    }
    Ok(())
}

/// The locations of the tables that a plan reads through DataFusion's own readers.
pub(crate) fn files_read_by(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut locations = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(table) = source_as_provider(&scan.source)
            && let Some(table) = table.downcast_ref::<ListingTable>()
        {
            for url in table.table_paths() {
                let path = url.get_url().to_file_path();
                let root = path.map_or(url.to_string(), |path| path.to_string_lossy().into_owned());
                locations.push(match (url.get_glob(), url.is_collection()) {
                    (Some(glob), _) => format!("{root}{glob}"),
                    (None, true) => format!("{root}**/*{}", table.options().file_extension),
                    (None, false) => root,
                });
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(locations)
}
