//! Runs the `sqllogictest` scripts in `tests/sql`.
//!
//! Beside SQL, a script has three statements for what a program would do in Rust. `$FOLDER` is where its files are.
//!
//! | Statement | Does |
//! |---|---|
//! | `WRITE file`, and then lines | writes those lines to the file |
//! | `OPEN table file`, and then lines of `option = value` | opens the file with those options for reading |
//! | `DECLARE table column` | declares the table's event time |

use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::support::files::Files;
use crate::support::tables::{lines, session};
use crate::{EventTime, ReadOptions, open_table};

struct Database {
    ctx: SessionContext,
    folder: Files,
}

impl Database {
    async fn open(&self, table: &str, file: &str, settings: &str) -> Result<()> {
        let options = settings
            .lines()
            .try_fold(ReadOptions::new(), |options, line| {
                let (name, value) = line.split_once(" = ").unwrap();
                options.set(name, value)
            })?;
        let path = self.folder.path().join(file);
        let opened = open_table(&self.ctx, path.to_str().unwrap(), &options).await?;
        self.ctx.deregister_table(table)?;
        self.ctx.register_table(table, opened).map(drop)
    }

    async fn query(&self, sql: &str) -> Result<Vec<String>> {
        let sql = sql.replace("$FOLDER", self.folder.path().to_str().unwrap());
        Ok(lines(&crate::sql(&self.ctx, &sql).await?.collect().await?))
    }
}

/// A script expects an error by its kind and its words, as in `Error during planning: …`.
fn root_of(error: DataFusionError) -> DataFusionError {
    DataFusionError::External(error.find_root().strip_backtrace().into())
}

#[async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, text: &str) -> Result<DBOutput<DefaultColumnType>> {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        match first.split(' ').collect::<Vec<_>>()[..] {
            ["WRITE", file] => self.folder.write(file, format!("{rest}\n")),
            ["OPEN", table, file] => self.open(table, file, rest).await?,
            ["DECLARE", table, column] => EventTime::new(column).declare(&self.ctx, table).await?,
            _ => {
                let rows = self
                    .query(text)
                    .await
                    .map_err(root_of)?
                    .into_iter()
                    .map(|line| vec![line]);
                return Ok(DBOutput::Rows {
                    types: Vec::new(),
                    rows: rows.collect(),
                });
            }
        }
        Ok(DBOutput::StatementComplete(0))
    }

    async fn shutdown(&mut self) {}
}

#[tokio::test]
async fn scripts() {
    let entries = std::fs::read_dir("tests/sql").unwrap();
    let paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let mut failures = Vec::new();
    for path in paths {
        let connect = || async {
            Ok(Database {
                ctx: session(8192, 3),
                folder: Files::new(&[]),
            })
        };
        let ran = Runner::new(connect).run_file_async(&path).await;
        failures.extend(ran.err().map(|error| error.to_string()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
