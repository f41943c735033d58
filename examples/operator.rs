//! `TimeJoinExec` built by hand from two plans, in a session that is not set up.

use datafusion_timejoin::datafusion::error::Result;
use datafusion_timejoin::datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion_timejoin::datafusion::prelude::*;
use datafusion_timejoin::{JoinKind, JoinOptions, ReadOptions, TimeJoinExec, open_table};
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = SessionContext::new();
    let jfk =
        ctx.read_table(open_table(&ctx, "data/flights/jfk.csv", &ReadOptions::new()).await?)?;
    let lga =
        ctx.read_table(open_table(&ctx, "data/flights/lga.csv", &ReadOptions::new()).await?)?;
    let (a, b) = (
        jfk.create_physical_plan().await?,
        lga.create_physical_plan().await?,
    );
    let options = JoinOptions::new()
        .key("dest")
        .time("scheduled")
        .within("15m");
    let join = TimeJoinExec::try_new(a, b, JoinKind::Window, options)?;
    println!("{}", displayable(&join).indent(false));
    let mut batches = join.execute(0, ctx.task_ctx())?;
    while let Some(batch) = batches.try_next().await? {
        println!("{} pairs", batch.num_rows());
    }
    println!("{:?}", join.counts());
    Ok(())
}
