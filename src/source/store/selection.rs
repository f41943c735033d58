//! Which of the files under a folder or a glob make up a table. Local paths and S3 share these rules.
//!
//! It works on the parts of a path, and touches no disk. Names that start with `.` or `_` are other tools' bookkeeping,
//! and are passed over unless the glob names them.

use datafusion::common::Result;
use glob::Pattern;

use crate::source::error::cannot_read;

pub(crate) struct Selection {
    /// The location up to its first wildcard.
    pub root: String,
    /// One for each further part of a glob. A folder that they match is taken whole.
    patterns: Vec<Pattern>,
}

pub(crate) fn is_glob(location: &str) -> bool {
    location.contains(['*', '?', '['])
}

impl Selection {
    pub fn folder(location: &str) -> Self {
        Self {
            root: location.to_owned(),
            patterns: Vec::new(),
        }
    }

    pub fn glob(location: &str) -> Result<Self> {
        let plain = location
            .split_inclusive('/')
            .take_while(|part| !is_glob(part))
            .map(str::len)
            .sum();
        let (root, parts) = location.split_at(plain);
        let patterns = parts
            .split('/')
            .filter(|part| !part.is_empty())
            .map(Pattern::new)
            .collect::<Result<_, _>>();
        let patterns = patterns.map_err(|error| cannot_read(location, error))?;
        Ok(Self {
            root: root.to_owned(),
            patterns,
        })
    }

    /// Whether a file belongs to the table, by the parts of its path below the root.
    pub fn takes(&self, parts: &[&str]) -> bool {
        self.progress(parts).contains(&self.patterns.len())
    }

    /// Whether a folder may hold a file that does.
    pub fn enters(&self, parts: &[&str]) -> bool {
        !self.progress(parts).is_empty()
    }

    /// How many of the patterns the parts can have used up.
    fn progress(&self, parts: &[&str]) -> Vec<usize> {
        let is_any_depth = |used: usize| {
            self.patterns
                .get(used)
                .is_some_and(|next| next.as_str() == "**")
        };
        let with_empty_matches =
            |used: usize| used..=(used..).find(|used| !is_any_depth(*used)).unwrap_or(used);
        parts.iter().fold(
            with_empty_matches(0).collect(),
            |before: Vec<usize>, part| {
                let step =
                    |used: usize| match self.patterns.get(used).filter(|_| !is_any_depth(used)) {
                        None => Some(used).filter(|_| !is_bookkeeping(part)),
                        Some(next) => {
                            let is_allowed =
                                !is_bookkeeping(part) || next.as_str().starts_with(['.', '_']);
                            Some(used + 1).filter(|_| is_allowed && next.matches(part))
                        }
                    };
                let mut after: Vec<_> = before
                    .into_iter()
                    .filter_map(step)
                    .flat_map(with_empty_matches)
                    .collect();
                after.sort_unstable();
                after.dedup();
                after
            },
        )
    }
}

/// Markers, checksums, locks and unfinished work that other tools leave beside their data.
fn is_bookkeeping(name: &str) -> bool {
    (name.starts_with(['.', '_']) && !name.contains('=')) || name.starts_with("~$")
}

/// The `column=value` folders among the parts of a file's path.
pub(crate) fn partitions_in(parts: &[&str]) -> Vec<(String, String)> {
    let partition = |folder: &&str| {
        let (column, value) = folder.split_once('=')?;
        let value = if value == "__HIVE_DEFAULT_PARTITION__" {
            ""
        } else {
            value
        };
        Some((
            column.to_owned(),
            percent_encoding::percent_decode_str(value)
                .decode_utf8_lossy()
                .into_owned(),
        ))
    };
    parts[..parts.len().saturating_sub(1)]
        .iter()
        .filter_map(partition)
        .collect()
}
