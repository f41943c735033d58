//! What kind of place a location names, for an input or an output.
//!
//! The dispatchers of sources and of sinks both start here, so a location means the same on the way in and on the way
//! out.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Location<'a> {
    /// A file, a folder or a glob on this machine. It need not exist.
    Files,
    /// `-`, a named pipe or a device, which can be read only once, as it arrives.
    Pipe,
    S3,
    /// With what follows `kafka://`.
    Topic(&'a str),
    /// With its scheme.
    Unknown(&'a str),
}

impl<'a> Location<'a> {
    pub fn of(location: &'a str) -> Self {
        let found = std::fs::metadata(location);
        match location.split_once("://") {
            Some(("kafka", address)) => Self::Topic(address),
            Some(("s3", _)) => Self::S3,
            Some((scheme, _)) if found.is_err() => Self::Unknown(scheme),
            _ if location == "-"
                || found.is_ok_and(|found| !found.is_file() && !found.is_dir()) =>
            {
                Self::Pipe
            }
            _ => Self::Files,
        }
    }

    pub fn is_topic(location: &str) -> bool {
        matches!(Location::of(location), Location::Topic(_))
    }
}

/// How messages name an input.
pub(crate) fn name_of(location: &str) -> &str {
    match location {
        "-" => "standard input",
        other => other,
    }
}
