//! A location in a bucket, with the store that reaches it.
//!
//! Reading adds its methods in `objects`, and writing in the sink for uploads.

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use object_store::ObjectStore;

use super::connect::connect;
use super::error::{Right, explained};

pub(crate) struct Remote {
    pub(crate) location: String,
    pub bucket: ObjectStoreUrl,
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) key: String,
}

impl Remote {
    /// A store that the session already has for the bucket is used as it is.
    pub fn new(location: &str, runtime: &RuntimeEnv) -> Result<Self> {
        let rest = location.trim_start_matches("s3://");
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || bucket.contains(['@', ':']) {
            return Err(plan_datafusion_err!(
                "an S3 location reads s3://BUCKET/PATH; keys go in the AWS_* variables"
            ));
        }
        let bucket = ObjectStoreUrl::parse(format!("s3://{bucket}"))?;
        if runtime.object_store(&bucket).is_err() {
            runtime.register_object_store(bucket.as_ref(), connect(bucket.as_ref())?);
        }
        Ok(Self {
            location: location.to_owned(),
            store: runtime.object_store(&bucket)?,
            bucket,
            key: key.to_owned(),
        })
    }

    /// The error of a call that needs this right.
    pub(crate) fn explain(&self, right: Right, error: &object_store::Error) -> DataFusionError {
        explained(&self.location, right, error)
    }
}
