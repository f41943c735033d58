//! A job that outlives its process: each run joins what a log has gained, even after a rotation or with wider types.

use std::fs;

use datafusion_timejoin::Job;
use datafusion_timejoin::datafusion::error::Result;

const QUERY: &str = "
    SELECT id, tB - tA AS took
    FROM window_join((SELECT id, t FROM log WHERE kind = 'request'),
                     (SELECT id, t FROM log WHERE kind = 'reply'),
                     key => 'id', time => 't', lower => 0, upper => 30, sorted => true)";

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name).display().to_string();
    let job = Job::sql(QUERY, [("log", path("log.csv"))])
        .checkpoint(path("state"))
        .output(path("calls.csv"));

    fs::write(
        path("log.csv"),
        "id,kind,t\n1,request,10\n2,request,11\n1,reply,12\n",
    )?;
    println!("{} rows wait for the next run", job.run().await?.waiting());

    fs::rename(path("log.csv"), path("log.csv.1"))?;
    fs::write(path("log.csv"), "id,kind,t\n2,reply,14.5\n")?;
    let summary = job.finish(true).run().await?;
    println!("{} pairs in all", summary.counts.pairs);
    print!("{}", fs::read_to_string(path("calls.csv"))?);
    Ok(())
}
