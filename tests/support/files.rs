//! Reading files through the library.

use std::path::Path;
use std::sync::LazyLock;

use datafusion::common::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use datafusion_timejoin::{Guess, OpenedTable, ReadOptions};
use tempfile::TempDir;

use super::tables::{lines, session};

/// The column names and then the rows, and what was guessed on the way.
async fn read_at(location: &Path, options: &ReadOptions) -> Result<(Vec<String>, Vec<Guess>)> {
    static SESSION: LazyLock<SessionContext> = LazyLock::new(|| session(8192, 1));
    let opened = OpenedTable::open(&SESSION, location.to_str().unwrap(), options).await?;
    let schema = opened.table().schema();
    let names: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| field.name().as_str())
        .collect();
    let rows = lines(&SESSION.read_table(opened.table())?.collect().await?);
    Ok(([vec![names.join(" ")], rows].concat(), opened.guesses()))
}

/// The column names, and then the rows.
pub async fn read(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<String>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    Ok(read_at(file.path(), options).await?.0)
}

/// A temporary folder of inputs.
pub struct Files(TempDir);

impl Files {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path().join(name), bytes).unwrap();
    }

    /// The lines after the column names.
    pub async fn rows(&self, location: &str) -> Vec<String> {
        let read = read_at(&self.path().join(location), &ReadOptions::new()).await;
        read.unwrap().0.split_off(1)
    }

    pub async fn guesses(&self, location: &str, options: &ReadOptions) -> Vec<Guess> {
        read_at(&self.path().join(location), options)
            .await
            .unwrap()
            .1
    }

    /// Reading must fail as bad data, which is the command's exit status 1, and with these words.
    pub async fn refuses(&self, location: &str, words: &[&str]) {
        use DataFusionError as E;
        let read = read_at(&self.path().join(location), &ReadOptions::new()).await;
        let error = read.unwrap_err();
        let is_bad_usage = matches!(
            error.find_root(),
            E::Plan(_)
                | E::SQL(..)
                | E::SchemaError(..)
                | E::NotImplemented(_)
                | E::Configuration(_)
        );
        let message = error.to_string();
        assert!(
            !is_bad_usage && words.iter().all(|word| message.contains(word)),
            "{location}: {message}"
        );
    }
}
