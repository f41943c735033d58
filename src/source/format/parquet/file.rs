//! One Parquet file, as an object store knows it.
//!
//! DataFusion's scan reads Parquet through an `ObjectStore`, whether it is local or in S3. This is plain data with the
//! file's size and time, so a cluster can send it, and a change to the file is noticed.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::source::store::any_path::{
    ANY_PATH_URL, AnyPathStore, escaped_location, plain_location,
};
use crate::source::store::listing::DataFile;
use crate::source::store::s3::objects::Object;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ParquetFile {
    pub name: String,
    /// Its path in the store.
    pub path: String,
    pub size: u64,
    pub modified_micros: i64,
    pub partitions: Vec<(String, String)>,
}

impl ParquetFile {
    /// Local files, and the store that can read them all.
    pub fn all_local(
        files: &[DataFile],
        runtime: &RuntimeEnv,
    ) -> Result<(ObjectStoreUrl, Vec<Self>)> {
        let paths: Vec<_> = files.iter().map(absolute_path).collect::<Result<_>>()?;
        let plain = paths
            .iter()
            .map(|path| plain_location(path).map(String::from));
        let (url, locations) = match plain.collect::<Option<Vec<_>>>() {
            Some(locations) => (ObjectStoreUrl::local_filesystem(), locations),
            None => {
                let url = ObjectStoreUrl::parse(ANY_PATH_URL)?;
                runtime.register_object_store(url.as_ref(), Arc::new(AnyPathStore));
                (
                    url,
                    paths.iter().map(|path| escaped_location(path)).collect(),
                )
            }
        };
        let local = |(file, path): (&DataFile, String)| {
            let (size, modified_micros) = size_and_time(file)?;
            Ok(Self {
                name: file.name.clone(),
                path,
                size,
                modified_micros,
                partitions: file.partitions.clone(),
            })
        };
        let files = files.iter().zip(locations).map(local);
        Ok((url, files.collect::<Result<_>>()?))
    }

    /// Whether the local file that this was made from is still as it was.
    pub fn is_unchanged(&self, file: &DataFile) -> bool {
        size_and_time(file).is_ok_and(|now| now == (self.size, self.modified_micros))
    }

    pub fn object(&self) -> Result<ObjectMeta> {
        let last_modified =
            chrono::DateTime::from_timestamp_micros(self.modified_micros).unwrap_or_default();
        Ok(ObjectMeta {
            location: Path::parse(&self.path)?,
            last_modified,
            size: self.size,
            e_tag: None,
            version: None,
        })
    }
}

/// The folder is resolved, but not the file, since a link's own name gives its place in the table.
fn absolute_path(file: &DataFile) -> Result<PathBuf> {
    let absolute = std::path::absolute(&file.path)?;
    let folder = absolute.parent().map(std::fs::canonicalize).transpose()?;
    Ok(folder
        .unwrap_or_default()
        .join(absolute.file_name().unwrap_or_default()))
}

fn size_and_time(file: &DataFile) -> Result<(u64, i64)> {
    let found = file.metadata()?;
    let modified = chrono::DateTime::<chrono::Utc>::from(found.modified()?);
    Ok((found.len(), modified.timestamp_micros()))
}

impl From<Object> for ParquetFile {
    fn from(
        Object {
            name,
            partitions,
            meta,
        }: Object,
    ) -> Self {
        Self {
            name,
            path: meta.location.into(),
            size: meta.size,
            modified_micros: meta.last_modified.timestamp_micros(),
            partitions,
        }
    }
}
