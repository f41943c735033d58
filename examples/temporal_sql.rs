//! SQL over CSV and Parquet: each flight with the weather at its time.

use datafusion_timejoin::datafusion::error::Result;
use datafusion_timejoin::datafusion::prelude::*;
use datafusion_timejoin::{ReadOptions, open_table};

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = SessionContext::new();
    datafusion_timejoin::install(&ctx)?;
    // DataFusion's own CSV reader would drop the zones.
    ctx.register_table(
        "flights",
        open_table(&ctx, "data/flights/jfk.csv", &ReadOptions::new()).await?,
    )?;
    ctx.register_parquet(
        "weather",
        "data/flights/weather.parquet",
        ParquetReadOptions::default(),
    )
    .await?;
    let query = "SELECT flight, scheduled, temp
                 FROM temporal_join(flights, weather, key => 'origin', a_time => 'scheduled',
                                    b_time => 'observed', tolerance => INTERVAL '1 hour')
                 ORDER BY temp, flight LIMIT 5";
    ctx.sql(query).await?.show().await
}
