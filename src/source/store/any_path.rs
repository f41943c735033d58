//! A store of local files under any name that the system allows.
//!
//! DataFusion reads Parquet only through `object_store`, whose local store takes no path with a control character
//! or with bytes that are not UTF-8, and no name like `part#1`. This one takes such a path in an escaped form.
//! It only reads.

use std::fmt::{self, Write};
use std::fs::File;
use std::path::PathBuf;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result,
};

pub(crate) const ANY_PATH_URL: &str = "timejoin-file://local";

/// The escapes are the least and the greatest of the characters that remain, so paths keep their order.
const LOW_ESCAPE: u8 = b' ';
const HIGH_ESCAPE: u8 = b'~';
/// A store would drop the slash at the start of a path.
const START: char = '@';

/// An absolute path as `object_store`'s own local store names it, if that can.
pub(crate) fn plain_location(path: &std::path::Path) -> Option<Path> {
    let location = Path::from_absolute_path(path).ok()?;
    let is_taken = LocalFileSystem::new().path_to_filesystem(&location).is_ok();
    is_taken.then_some(location)
}

/// An absolute path as [`AnyPathStore`] names it.
pub(crate) fn escaped_location(path: &std::path::Path) -> String {
    let mut location = START.to_string();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte.clamp(LOW_ESCAPE, HIGH_ESCAPE) {
            escape @ (LOW_ESCAPE | HIGH_ESCAPE) => {
                _ = write!(location, "{}{byte:02x}", escape as char)
            }
            plain => location.push(plain as char),
        }
    }
    location
}

fn unescaped(location: &str) -> Option<PathBuf> {
    let (mut rest, mut bytes) = (location.strip_prefix(START)?, Vec::new());
    while let Some((plain, escaped)) = rest.split_once([LOW_ESCAPE as char, HIGH_ESCAPE as char]) {
        let digits;
        (digits, rest) = escaped.split_at_checked(2)?;
        bytes.extend(plain.bytes().chain([u8::from_str_radix(digits, 16).ok()?]));
    }
    bytes.extend(rest.bytes());
    #[cfg(unix)]
    return Some(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into());
    #[cfg(not(unix))]
    return String::from_utf8(bytes).ok().map(PathBuf::from);
}

#[derive(Debug)]
pub(crate) struct AnyPathStore;

impl fmt::Display for AnyPathStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AnyPathStore")
    }
}

fn failure(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic {
        store: "local",
        source: cause.into(),
    }
}

fn only_reads<T>() -> Result<T> {
    Err(failure("this store only reads files that are named to it"))
}

fn open(location: Path, range: Option<GetRange>) -> Result<GetResult> {
    let path = unescaped(location.as_ref())
        .ok_or_else(|| failure(format!("{location} is no escaped path")))?;
    let failed = |error| failure(format!("cannot read {}: {error}", path.display()));
    let file = File::open(&path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    Ok(GetResult {
        range: match range {
            // It is not cut to the file's size, so that a file which has shrunk fails to be read.
            Some(GetRange::Bounded(range)) => range,
            Some(other) => other.as_range(metadata.len()).map_err(failure)?,
            None => 0..metadata.len(),
        },
        meta: ObjectMeta {
            location,
            last_modified: metadata.modified().map_err(failed)?.into(),
            size: metadata.len(),
            e_tag: None,
            version: None,
        },
        attributes: Default::default(),
        payload: GetResultPayload::File(file, path),
    })
}

#[async_trait]
impl ObjectStore for AnyPathStore {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let location = location.clone();
        tokio::task::spawn_blocking(|| open(location, options.range)).await?
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        only_reads()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        only_reads()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        stream::iter([only_reads()]).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([only_reads()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        only_reads()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        only_reads()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn any_path_comes_back_and_keeps_its_order() {
        let mut rng = fastrand::Rng::with_seed(3);
        let name = |_| {
            [
                b"/x".to_vec(),
                Vec::from_iter((0..3).map(|_| rng.u8(1..))),
                b"x".to_vec(),
            ]
            .concat()
        };
        let mut names: Vec<_> = (0..3000).map(name).collect();
        names.retain(|name| !name[1..].contains(&b'/'));
        names.sort();

        let paths = names
            .into_iter()
            .map(|name| PathBuf::from(OsString::from_vec(name)));
        let locations = paths.map(|path| {
            let location = Path::parse(escaped_location(&path)).unwrap();
            assert_eq!(unescaped(location.as_ref()), Some(path));
            location
        });
        assert!(locations.is_sorted());
    }
}
