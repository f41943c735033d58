//! One Parquet file, as an object store knows it.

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
            Ok(Self {
                name: file.name.clone(),
                path,
                size: file.size()?,
                modified_micros: modified_micros(file)?,
                partitions: file.partitions.clone(),
            })
        };
        Ok((
            url,
            files
                .iter()
                .zip(locations)
                .map(local)
                .collect::<Result<_>>()?,
        ))
    }

    /// Whether the local file that this was made from is still as it was.
    pub fn is_unchanged(&self, file: &DataFile) -> bool {
        file.size().is_ok_and(|size| size == self.size)
            && modified_micros(file).is_ok_and(|micros| micros == self.modified_micros)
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

fn modified_micros(file: &DataFile) -> Result<i64> {
    let modified = std::fs::metadata(&file.path)?.modified()?;
    Ok(chrono::DateTime::<chrono::Utc>::from(modified).timestamp_micros())
}
