//! Runs the SQL scripts in `tests/sql`.

use async_trait::async_trait;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;
use datafusion_timejoin::EventTime;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::support::tables::{lines, session};

struct Database(SessionContext);

#[async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    /// `DECLARE table column` stands for the call that declares an event time.
    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        if let Some((table, column)) = sql
            .strip_prefix("DECLARE ")
            .and_then(|rest| rest.split_once(' '))
        {
            return EventTime::new(column)
                .declare(&self.0, table)
                .await
                .map(|()| DBOutput::StatementComplete(0));
        }
        let batches = datafusion_timejoin::sql(&self.0, sql)
            .await?
            .collect()
            .await?;
        Ok(DBOutput::Rows {
            types: Vec::new(),
            rows: lines(&batches).into_iter().map(|line| vec![line]).collect(),
        })
    }

    async fn shutdown(&mut self) {}
}

#[tokio::test]
async fn scripts() {
    let paths: Vec<_> = std::fs::read_dir("tests/sql")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!paths.is_empty());
    for path in paths {
        let ran = Runner::new(|| async { Ok(Database(session(8192, 3))) })
            .run_file_async(&path)
            .await;
        assert!(ran.is_ok(), "{}", ran.unwrap_err());
    }
}
