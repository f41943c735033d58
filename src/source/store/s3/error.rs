//! What goes wrong with S3, in words that name the way on.
//!
//! A server's own message may repeat the keys, so only its kind is passed on.

use std::fmt;

use datafusion::common::DataFusionError;

use super::keys::NoKeys;
use crate::error::{causes, typed};

/// What a call needs to be allowed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Right {
    Get,
    List,
    Put,
    /// For a path that may be an object or a folder. Without the right to list, S3 hides which objects there are.
    GetOrList,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Get => "s3:GetObject",
            Self::List => "s3:ListBucket to read a folder or a glob. A single object needs only s3:GetObject",
            Self::Put => "s3:PutObject",
            Self::GetOrList => {
                "s3:GetObject if this is an object, or s3:ListBucket if it is a folder. Without s3:ListBucket, an \
                 object that does not exist is denied too"
            }
        })
    }
}

/// An answer that no retry will change. `object_store` keeps an answer's status and code private, so the HTTP client
/// raises this in its place.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("there is no such bucket")]
    NoBucket,
    #[error(
        "access was denied, since the keys are wrong or have expired; check AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
         AWS_SECRET_ACCESS_KEY"
    )]
    BadKeys,
    #[error("access was denied")]
    Denied,
}

impl Refusal {
    /// `body` is the XML of S3's error response.
    pub fn of(status: u16, body: &str) -> Option<Self> {
        let code = body
            .split_once("<Code>")
            .and_then(|(_, rest)| rest.split('<').next());
        match (code, status) {
            (Some("NoSuchBucket"), _) => Some(Self::NoBucket),
            (
                Some(
                    "InvalidAccessKeyId"
                    | "SignatureDoesNotMatch"
                    | "ExpiredToken"
                    | "InvalidToken",
                ),
                _,
            ) => Some(Self::BadKeys),
            (_, 401 | 403) => Some(Self::Denied),
            _ => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Why {
    #[error("{0}")]
    NoKeys(String),
    #[error("{0}")]
    Refused(Refusal),
    #[error("access was denied; the keys need the right {0}")]
    Lacks(Right),
    #[error("there is no such bucket or object")]
    NotFound,
    #[error("{0}; check AWS_ENDPOINT and AWS_REGION")]
    Other(String),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot reach {0}: {1}")]
struct S3Error(String, Why);

/// The error of a call that needs this right.
pub(crate) fn explained(
    location: &str,
    right: Right,
    error: &object_store::Error,
) -> DataFusionError {
    use object_store::Error::{Generic, NotFound, PermissionDenied, Unauthenticated};
    let refusal = causes(error).find_map(|cause| cause.downcast_ref::<Refusal>());
    let why = match (error, refusal) {
        (Generic { source, .. }, _) if source.is::<NoKeys>() => Why::NoKeys(source.to_string()),
        (PermissionDenied { .. } | Unauthenticated { .. }, _) | (_, Some(Refusal::Denied)) => {
            Why::Lacks(right)
        }
        (_, Some(refusal)) => Why::Refused(*refusal),
        (NotFound { .. }, _) => Why::NotFound,
        // The server's XML is cut off.
        _ => Why::Other(
            error
                .to_string()
                .split('<')
                .next()
                .unwrap_or_default()
                .trim()
                .to_owned(),
        ),
    };
    typed(
        S3Error(location.to_owned(), why),
        DataFusionError::Execution,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_goes_by_the_code_and_then_by_the_status() {
        let of = |status, code| {
            Refusal::of(
                status,
                &format!("<Error><Code>{code}</Code><Key>NoSuchBucket</Key></Error>"),
            )
        };
        assert_eq!(of(404, "NoSuchBucket"), Some(Refusal::NoBucket));
        assert_eq!(of(400, "ExpiredToken"), Some(Refusal::BadKeys));
        assert_eq!(of(403, "AccessDenied"), Some(Refusal::Denied));
        assert_eq!(of(404, "NoSuchKey"), None);
        assert_eq!(Refusal::of(401, ""), Some(Refusal::Denied));
    }
}
