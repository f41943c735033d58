//! A location in a bucket, and what goes wrong with it in words.

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_datafusion_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use object_store::ObjectStore;

use super::connect::connect;
use super::keys::NoKeys;

pub(crate) fn is_s3(location: &str) -> bool {
    location.starts_with("s3://")
}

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

/// What a call needs to be allowed, by AWS's name for it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Right {
    Get,
    List,
    Put,
    /// For a path that may be an object or a folder. Without the right to list, S3 hides which objects there are.
    GetOrList,
}

/// A server's own message may repeat the keys, so only its kind is passed on.
pub(crate) fn explained(
    location: &str,
    right: Right,
    error: &object_store::Error,
) -> DataFusionError {
    use object_store::Error::{Generic, NotFound, PermissionDenied, Unauthenticated};
    // A failed listing is `Generic` whatever its status, and `object_store` keeps the answer's code private.
    let text = error.to_string();
    let says = |codes: &[&str]| codes.iter().any(|code| text.contains(code));
    let why = match error {
        Generic { source, .. } if source.is::<NoKeys>() => source.to_string(),
        _ if says(&["NoSuchBucket"]) => "there is no such bucket".to_owned(),
        NotFound { .. } => "there is no such bucket or object".to_owned(),
        _ if says(&["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"]) => {
            "access was denied, since the keys are wrong or have expired; check AWS_PROFILE, or AWS_ACCESS_KEY_ID \
             and AWS_SECRET_ACCESS_KEY"
                .to_owned()
        }
        PermissionDenied { .. } | Unauthenticated { .. } => denied(right),
        _ if says(&["403 Forbidden", "401 Unauthorized"]) => denied(right),
        _ => format!(
            "{}; check AWS_ENDPOINT and AWS_REGION",
            text.split('<').next().unwrap_or_default().trim()
        ),
    };
    exec_datafusion_err!("cannot reach {location}: {why}")
}

fn denied(right: Right) -> String {
    let missing = match right {
        Right::Get => "the right s3:GetObject",
        Right::List => {
            "the right s3:ListBucket to read a folder or a glob. A single object needs only s3:GetObject"
        }
        Right::Put => "the right s3:PutObject",
        Right::GetOrList => {
            "the right s3:GetObject if this is an object, or s3:ListBucket if it is a folder. Without s3:ListBucket, \
             an object that does not exist is denied too"
        }
    };
    format!("access was denied; the keys need {missing}")
}
