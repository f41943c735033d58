//! Sends a finished file to S3. The object appears whole or not at all, and no parts stay behind.
//!
//! `BufWriter` cannot abort once it has begun to finish, so a failure in the last parts would leave them all.

use std::fs::File;
use std::io::Read;

use datafusion::common::{DataFusionError, Result};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};

use crate::source::{Remote, Right};

const SMALLEST_PART: u64 = 16 << 20;
/// S3 takes no more.
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

impl Remote {
    /// Begins an upload and gives it up, which needs the right to write and leaves the object alone.
    pub(crate) async fn check_writable(&self) -> Result<()> {
        _ = self.begin_upload().await?.abort().await;
        Ok(())
    }

    /// Gives up with the error that `stop` yields, if that comes first.
    pub(crate) async fn upload(
        &self,
        file: File,
        stop: impl Future<Output = DataFusionError>,
    ) -> Result<()> {
        let mut upload = self.begin_upload().await?;
        let sent = tokio::select! {
            sent = self.send_parts(file, upload.as_mut()) => sent,
            error = stop => Err(error),
        };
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
