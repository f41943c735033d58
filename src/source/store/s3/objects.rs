//! The objects of an S3 location, listed and fetched.
//!
//! A prefix or a glob picks its objects by the same rules as a local one does. Parquet is then read where it lies, and
//! any other format is downloaded to a temporary file first.

use std::collections::BTreeSet;
use std::io::Write;

use datafusion::common::Result;
use futures::TryStreamExt;
use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::error::{Right, explained};
use super::remote::Remote;
use crate::exec::off_runtime;
use crate::source::error::{ReadError, cannot_read};
use crate::source::store::fingerprint::CHANGED;
use crate::source::store::lakes;
use crate::source::store::listing::DataFile;
use crate::source::store::scratch::Scratch;
use crate::source::store::selection::{Selection, is_glob, partitions_in};

/// One file of a table in S3.
pub(crate) struct Object {
    /// How messages name it.
    pub name: String,
    /// The `column=value` folders that it lies in.
    pub partitions: Vec<(String, String)>,
    pub meta: ObjectMeta,
}

impl Remote {
    /// The table's objects in order of their paths. There is at least one.
    pub(crate) async fn list(&self) -> Result<Vec<Object>> {
        let as_object = match self.key.is_empty() || self.key.ends_with('/') {
            true => None,
            false => Some(self.store.head(&Path::parse(&self.key)?).await),
        };
        let as_object = match as_object {
            // As on a disk, a name that exists is taken as it is, even if it looks like a glob.
            Some(Ok(object)) if object.size > 0 => {
                return Ok(vec![self.object(object, &[])]);
            }
            Some(Err(NotFound { .. })) => None,
            other => other.filter(|_| !is_glob(&self.key)),
        };

        let selection = Selection::glob(&self.key)?;
        let root = Path::parse(&selection.root)?;
        let objects: Result<Vec<_>, _> = self.store.list(Some(&root)).try_collect().await;
        let objects = objects.map_err(|error| match &as_object {
            None => self.explain(Right::List, &error),
            Some(Ok(_)) => cannot_read(&self.location, "it is empty"),
            Some(Err(PermissionDenied { .. } | Unauthenticated { .. })) => {
                self.explain(Right::GetOrList, &error)
            }
            Some(Err(first)) => self.explain(Right::Get, first),
        })?;
        let mut chosen = Vec::new();
        for object in &objects {
            let parts: Vec<&str> = object
                .location
                .as_ref()
                .split('/')
                .skip(root.parts().count())
                .collect();
            if object.size > 0 && selection.takes(&parts) {
                chosen.push(self.object(object.clone(), &parts));
            }
        }
        if chosen.is_empty() {
            return match as_object {
                Some(Err(error)) => Err(self.explain(Right::Get, &error)),
                _ => Err(ReadError::NoFiles(self.location.clone()).into()),
            };
        }
        chosen.sort_by(|a, b| a.name.cmp(&b.name));
        let picked = chosen.iter().map(|object| &object.meta.location);
        let folders = picked
            .flat_map(|path| lakes::folders_above(path.as_ref(), root.as_ref()))
            .collect();
        self.refuse_lakes(folders, &root, &objects).await?;
        Ok(chosen)
    }

    /// `parts` are those of its path below the table's root.
    fn object(&self, meta: ObjectMeta, parts: &[&str]) -> Object {
        Object {
            name: format!("{}{}", self.bucket, meta.location),
            partitions: partitions_in(parts),
            meta,
        }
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

    pub(crate) async fn starts_as_parquet(&self, object: &Object) -> Result<bool> {
        let object = &object.meta;
        let head = self
            .store
            .get_range(&object.location, 0..object.size.min(4))
            .await;
        Ok(head.map_err(|error| self.explain(Right::Get, &error))? == b"PAR1"[..])
    }

    /// `object_store` resumes a broken transfer only within its time for retries, which runs from the request. A long
    /// download outlasts that, so it is asked for anew, from where it is, for as long as it gets on.
    pub(crate) async fn download(&self, object: Object) -> Result<DataFile> {
        let Object {
            name,
            partitions,
            meta: object,
        } = object;
        let (mut copy, path) = Scratch::create().map_err(|error| cannot_read(&name, error))?;
        let failed = |error| explained(&name, Right::Get, &error);
        let (mut done, mut first_seen) = (0, None);
        while done < object.size {
            let rest = GetOptions::new().with_range((done > 0).then_some(GetRange::Offset(done)));
            let answer = self
                .store
                .get_opts(&object.location, rest)
                .await
                .map_err(failed)?;
            if answer.meta.size != object.size
                || *first_seen.get_or_insert(answer.meta.clone()) != answer.meta
            {
                return Err(cannot_read(&name, CHANGED));
            }

            let (start, mut chunks) = (done, answer.into_stream());
            let ended = loop {
                let chunk = match chunks.try_next().await {
                    Ok(Some(chunk)) => chunk,
                    ended => break ended,
                };
                done += chunk.len() as u64;
                let written =
                    off_runtime(move || Ok(copy.write_all(&chunk).map(|()| copy))).await?;
                copy = written.map_err(|error| cannot_read(&name, error))?;
            };
            match ended {
                Err(_) if done > start => {}
                Err(error) => return Err(failed(error)),
                Ok(_) => break,
            }
        }
        // A server that ignores a range sends the object's start again.
        if done != object.size {
            return Err(cannot_read(
                &name,
                format!("{done} bytes came, but it has {}", object.size),
            ));
        }
        Ok(DataFile::copy(name, partitions, path))
    }
}
