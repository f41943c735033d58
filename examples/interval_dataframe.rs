//! The interval join: flights from JFK with no rival from LaGuardia in the next two hours.

use datafusion_timejoin::datafusion::error::Result;
use datafusion_timejoin::datafusion::prelude::*;
use datafusion_timejoin::{How, JoinOptions, ReadOptions, TimeJoinExt, open_table};

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = SessionContext::new();
    datafusion_timejoin::install(&ctx)?;
    let jfk =
        ctx.read_table(open_table(&ctx, "data/flights/jfk.csv", &ReadOptions::new()).await?)?;
    let lga =
        ctx.read_table(open_table(&ctx, "data/flights/lga.csv", &ReadOptions::new()).await?)?;
    let options = JoinOptions::new()
        .key("dest")
        .time("scheduled")
        .lower("0s")
        .upper("2h")
        .how(How::Anti);
    jfk.interval_join(lga, options)?.show_limit(5).await
}
