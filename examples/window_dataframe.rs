//! The window join on DataFrames: flights from two airports that compete head to head.

use datafusion_timejoin::datafusion::error::Result;
use datafusion_timejoin::datafusion::prelude::*;
use datafusion_timejoin::{JoinOptions, ReadOptions, TimeJoinExt, open_table};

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
        .within("15m")
        .gap("gap");
    jfk.window_join(lga, options)?.show_limit(5).await
}
