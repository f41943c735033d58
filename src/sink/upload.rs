//! An object in S3 as the output of a plain run.
//!
//! The rows go to a temporary file, which the commit sends. The object appears whole or not at all, and no parts stay
//! behind. `object_store`'s `BufWriter` cannot abort once it has begun to finish, so a failure in the last parts would
//! leave them all.

use std::fs::File;
use std::io::Read;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tempfile::TempPath;

use super::destination::Destination;
use super::error::cannot_write;
use super::stream::OneStream;
use super::two_phase::Prepared;
use crate::exec::Interrupt;
use crate::source::{Remote, Right, Scratch};

const SMALLEST_PART: u64 = 16 << 20;
/// S3 takes no more.
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

/// # Errors
///
/// If the run is live, or the keys have no right to write there. That shows before any row is read.
pub(crate) async fn open_upload(
    name: &str,
    to: Destination,
    runtime: &RuntimeEnv,
    interrupt: &Interrupt,
) -> Result<OneStream> {
    if to.style.live {
        return plan_err!(
            "a live run writes as it goes, which S3 does not allow: write to a local file"
        );
    }
    let remote = Remote::new(name, runtime)?;
    // An upload that is begun and given up needs the right to write, and leaves the object alone.
    _ = remote.begin_upload().await?.abort().await;
    let (file, path) = Scratch::create().map_err(|error| cannot_write(name, error))?;
    let upload = Upload {
        path,
        remote,
        runtime: tokio::runtime::Handle::current(),
        interrupt: interrupt.clone(),
    };
    OneStream::hidden(name, file, &to, upload)
}

struct Upload {
    path: TempPath,
    remote: Remote,
    runtime: tokio::runtime::Handle,
    interrupt: Interrupt,
}

impl Prepared for Upload {
    fn commit(self: Box<Self>, _: u64) -> Result<()> {
        let sending = self.remote.upload(File::open(&self.path)?, &self.interrupt);
        self.runtime.block_on(sending)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl Remote {
    async fn upload(&self, file: File, interrupt: &Interrupt) -> Result<()> {
        let mut upload = self.begin_upload().await?;
        let sent = interrupt
            .unless_raised(self.send_parts(file, upload.as_mut()))
            .await;
        if sent.is_err() {
            _ = upload.abort().await;
        }
        sent
    }

    async fn begin_upload(&self) -> Result<Box<dyn MultipartUpload>> {
        self.store
            .put_multipart(&Path::parse(&self.key)?)
            .await
            .map_err(|error| self.explain(Right::Put, &error))
    }

    async fn send_parts(&self, file: File, upload: &mut dyn MultipartUpload) -> Result<()> {
        let size = file.metadata()?.len();
        let part_size = size.div_ceil(MOST_PARTS).max(SMALLEST_PART);
        let parts = stream::iter(0..size.div_ceil(part_size)).map(|_| {
            let mut part = Vec::new();
            (&file).take(part_size).read_to_end(&mut part)?;
            Ok::<_, DataFusionError>(
                upload
                    .put_part(part.into())
                    .map_err(|error| self.explain(Right::Put, &error)),
            )
        });
        parts
            .try_buffered(PARTS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        upload
            .complete()
            .await
            .map(drop)
            .map_err(|error| self.explain(Right::Put, &error))
    }
}
