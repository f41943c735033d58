//! `s3://` locations, configured by the usual `AWS_*` variables.

mod patient_http;

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_datafusion_err};
use datafusion::execution::object_store::{
    DefaultObjectStoreRegistry, ObjectStoreRegistry, ObjectStoreUrl,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use url::Url;

use patient_http::PatientConnector;

pub(crate) fn is_s3(location: &str) -> bool {
    location.starts_with("s3://")
}

fn connect(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let mut builder =
        AmazonS3Builder::from_env().with_bucket_name(url.host_str().unwrap_or_default());
    // Whoever names a plain-HTTP endpoint means it.
    let endpoints = ["AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]
        .map(|name| std::env::var(name).unwrap_or_default());
    if endpoints
        .iter()
        .any(|endpoint| endpoint.starts_with("http://"))
        && std::env::var_os("AWS_ALLOW_HTTP").is_none()
    {
        builder = builder.with_config(
            AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp),
            "true",
        );
    }
    // The default keeps trying for three minutes.
    let retry = RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(10),
        ..Default::default()
    };
    Ok(Arc::new(
        builder
            .with_retry(retry)
            .with_http_connector(PatientConnector)
            .build()?,
    ))
}

/// Connects to a bucket when it is first named.
#[cfg(any(feature = "cli", feature = "cluster"))]
#[derive(Debug, Default)]
pub(crate) struct StoresOnDemand(DefaultObjectStoreRegistry);

#[cfg(any(feature = "cli", feature = "cluster"))]
impl ObjectStoreRegistry for StoresOnDemand {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if url.scheme() == "s3" && self.0.get_store(url).is_err() {
            self.0.register_store(url, connect(url)?);
        }
        self.0.get_store(url)
    }
}

pub(crate) struct Remote {
    pub(super) location: String,
    pub bucket: ObjectStoreUrl,
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) key: String,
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

    /// A server's own message may repeat the keys, so only its kind is passed on.
    pub(super) fn explain(&self, error: object_store::Error) -> DataFusionError {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let text = error.to_string();
        let why = match error {
            _ if text.contains("NoSuchBucket") => "there is no such bucket".to_owned(),
            NotFound { .. } => "there is no such bucket or object".to_owned(),
            PermissionDenied { .. } | Unauthenticated { .. } => DENIED.to_owned(),
            _ if text.contains("403 Forbidden") || text.contains("401 Unauthorized") => {
                DENIED.to_owned()
            }
            _ => format!(
                "{}; check AWS_ENDPOINT and AWS_REGION",
                text.split('<').next().unwrap_or_default().trim()
            ),
        };
        exec_datafusion_err!("cannot reach {}: {why}", self.location)
    }
}

const DENIED: &str = "access was denied; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
