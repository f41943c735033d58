//! The tumbling join: flights to the same place in the same hour of the clock.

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
    let pairs = jfk.tumbling_join(
        lga,
        JoinOptions::new().key("dest").time("scheduled").size("1h"),
    )?;
    pairs
        .select_columns(&["dest", "window_start", "flightA", "flightB"])?
        .show_limit(5)
        .await
}
