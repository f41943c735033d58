//! `timejoin scheduler` and `timejoin executor`, which run Ballista's servers with this crate's joins in them.
//!
//! Both run until they are stopped. In a build without the feature `cluster`, they only say how to get it.

use clap::ArgMatches;
use datafusion::common::Result;
#[cfg(feature = "cluster")]
pub(super) async fn serve(name: &str, matches: &ArgMatches) -> Result<()> {
    use super::flags::flag::value;
    use crate::cluster::servers::{Listen, executor, scheduler};

    let listen = Listen {
        host: value(matches, "host").unwrap_or_default(),
        port: value(matches, "port").unwrap_or_default(),
        external_host: value(matches, "external-host"),
    };
    super::report::stderr::note(&format!(
        "{name} starting on {}:{}",
        listen.host, listen.port
    ));
    let Some(url) = value::<String>(matches, "scheduler") else {
        return scheduler(listen).await;
    };
    let limits = crate::job::Limits::named(&super::flags::flag::FlagsFor::all(matches))?;
    let threads = limits.usable_threads();
    executor(
        listen,
        &url,
        threads,
        limits.memory_limit,
        value(matches, "work-dir"),
    )
    .await
}

#[cfg(not(feature = "cluster"))]
pub(super) async fn serve(_: &str, _: &ArgMatches) -> Result<()> {
    datafusion::common::plan_err!(
        "this build cannot use a cluster: build it with --features cluster"
    )
}
