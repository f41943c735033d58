//! The objects of an S3 location, listed and fetched.

use std::collections::BTreeSet;
use std::io::Write;

use datafusion::common::{Result, exec_err};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::lakes;
use super::listing::{DataFile, cannot_read};
use super::selection::{Selection, is_glob, partitions_in};
use crate::exec::off_runtime;
use crate::io::s3::Remote;
use crate::io::scratch::Scratch;

impl Remote {
    /// The objects in order of their paths, each with its name and the `column=value` folders above it.
    pub(super) async fn list(&self) -> Result<Vec<(String, Vec<(String, String)>, ObjectMeta)>> {
        let selection = Selection::glob(&self.key)?;
        let root = Path::parse(&selection.root)?;
        let objects = match self.store.head(&root).await {
            Ok(object) if !is_glob(&self.key) && !self.key.ends_with('/') && object.size > 0 => {
                vec![object]
            }
            _ => self
                .store
                .list(Some(&root))
                .try_collect()
                .await
                .map_err(|error| self.explain(error))?,
        };

        let mut chosen = Vec::new();
        for object in &objects {
            let parts: Vec<&str> = object
                .location
                .as_ref()
                .split('/')
                .skip(root.parts().count())
                .collect();
            if object.size > 0 && selection.takes(&parts) {
                chosen.push((
                    format!("{}{}", self.bucket, object.location),
                    partitions_in(&parts),
                    object.clone(),
                ));
            }
        }
        if chosen.is_empty() {
            return exec_err!("no data file matches {}", self.location);
        }
        chosen.sort_by(|a, b| a.0.cmp(&b.0));
        let picked = chosen
            .iter()
            .map(|(.., object)| &object.location)
            .filter(|path| **path != root);
        let folders = picked
            .flat_map(|path| lakes::folders_above(path.as_ref(), root.as_ref()))
            .collect();
        self.refuse_lakes(folders, &root, &objects).await?;
        Ok(chosen)
    }

    /// `listed` is all that lies below the root.
    async fn refuse_lakes(
        &self,
        folders: BTreeSet<&str>,
        root: &Path,
        listed: &[ObjectMeta],
    ) -> Result<()> {
        let mut above = Vec::new();
        for folder in folders
            .iter()
            .filter(|folder| folder.len() < root.as_ref().len())
        {
            for marker in lakes::MARKERS {
                // The keys may give no right to look there.
                let found = self
                    .store
                    .list_with_delimiter(Some(&Path::parse(format!("{folder}/{marker}"))?))
                    .await;
                above.extend(found.into_iter().flat_map(|found| found.objects));
            }
        }
        listed.iter().chain(&above).try_for_each(|object| {
            let mut parts = object.location.as_ref().rsplitn(3, '/');
            let [entry, marker, folder] = std::array::from_fn(|_| parts.next().unwrap_or_default());
            match lakes::MARKERS.contains(&marker) && folders.contains(folder) {
                true => lakes::check(&format!("{}{folder}", self.bucket), marker, entry),
                false => Ok(()),
            }
        })
    }

    pub(super) async fn starts_as_parquet(&self, object: &ObjectMeta) -> Result<bool> {
        let head = self
            .store
            .get_range(&object.location, 0..object.size.min(4))
            .await;
        Ok(head.map_err(|error| self.explain(error))? == b"PAR1"[..])
    }

    pub(super) async fn download(
        &self,
        name: String,
        partitions: Vec<(String, String)>,
        object: &ObjectMeta,
    ) -> Result<DataFile> {
        let (mut copy, path) = Scratch::create().map_err(|error| cannot_read(&name, error))?;
        let mut chunks = self
            .store
            .get(&object.location)
            .await
            .map_err(|error| self.explain(error))?
            .into_stream();
        while let Some(chunk) = chunks
            .try_next()
            .await
            .map_err(|error| self.explain(error))?
        {
            let written = off_runtime(move || Ok(copy.write_all(&chunk).map(|()| copy))).await?;
            copy = written.map_err(|error| cannot_read(&name, error))?;
        }
        Ok(DataFile::copy(name, partitions, path))
    }
}
