//! Both standard as-of forms equal `temporal_join`.

use datafusion_timejoin::EventTime;
use fastrand::Rng;

use crate::support::random::rows;
use crate::support::tables::{batch, query, session};

#[tokio::test]
async fn on_random_inputs() {
    for seed in 0..15 {
        let (rng, ctx) = (&mut Rng::with_seed(seed), session(16, 3));
        for (side, name) in ["a", "b"].into_iter().enumerate() {
            ctx.register_batch(name, batch(side, &rows(rng, 50, 4, 30, 0)))
                .unwrap();
        }
        EventTime::new("t").declare(&ctx, "b").await.unwrap();
        for (standard, options) in [
            (
                "JOIN b FOR SYSTEM_TIME AS OF a.t ON a.key = b.key",
                "how => 'inner'",
            ),
            (
                "LEFT JOIN b FOR SYSTEM_TIME AS OF a.t AS v USING (key)",
                "how => 'left'",
            ),
            (
                "ASOF JOIN b MATCH_CONDITION (a.t >= b.t) ON b.key = a.key",
                "how => 'left'",
            ),
            (
                "ASOF JOIN b MATCH_CONDITION (b.t < a.t) USING (key)",
                "how => 'left', strict => true",
            ),
            (
                "ASOF JOIN b MATCH_CONDITION (b.t >= a.t) ON a.key = b.key",
                "how => 'left', direction => 'forward'",
            ),
            (
                "ASOF JOIN b MATCH_CONDITION (a.t < b.t) ON a.key = b.key",
                "how => 'left', direction => 'forward', strict => true",
            ),
        ] {
            let function = format!(
                "SELECT a, b FROM temporal_join(a, b, key => 'key', time => 't', {options})"
            );
            assert_eq!(
                query(&ctx, &format!("SELECT a, b FROM a {standard}")).await,
                query(&ctx, &function).await,
                "{standard}"
            );
        }
    }
}

#[tokio::test]
async fn a_stock_session_never_ignores_either_clause() {
    for dialect in [
        "generic",
        "postgresql",
        "mysql",
        "snowflake",
        "bigquery",
        "mssql",
        "databricks",
        "duckdb",
    ] {
        let ctx = session(8192, 1);
        ctx.sql("CREATE TABLE a (t BIGINT) AS VALUES (1), (2)")
            .await
            .unwrap();
        EventTime::new("t").declare(&ctx, "a").await.unwrap();
        ctx.sql(&format!("SET datafusion.sql_parser.dialect = '{dialect}'"))
            .await
            .unwrap();
        for sql in [
            "SELECT * FROM a x JOIN a FOR SYSTEM_TIME AS OF x.t ON 1 = 1",
            "SELECT * FROM a x ASOF JOIN a MATCH_CONDITION (x.t >= a.t)",
        ] {
            let error = ctx.sql(sql).await.expect_err(dialect).to_string();
            assert!(
                dialect != "bigquery"
                    || !sql.contains("SYSTEM_TIME")
                    || error.contains("datafusion_timejoin::sql"),
                "{error}"
            );
            assert_eq!(query(&ctx, sql).await, ["1 1", "2 2"], "{dialect}");
        }
    }
}
