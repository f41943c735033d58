//! HTTP that gives up on silence, and not on a transfer that merely takes long.
//!
//! `object_store` has one timeout, which runs from the request to the last byte of the answer.

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService, ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};
use tokio::time::timeout;

use crate::spec::Amount;

/// How a request's body is getting on cannot be seen, so it is given the time of a very slow line.
const SLOWEST_BYTES_A_SECOND: usize = 16 << 10;

/// Takes the client's timeout as the longest silence.
#[derive(Debug)]
pub(super) struct PatientConnector;

impl HttpConnector for PatientConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let given = options.get_config_value(&ClientConfigKey::Timeout);
        let Some(patience) = given.and_then(|text| Amount::parse(&text).ok()?.duration()) else {
            return ReqwestConnector::default().connect(options);
        };
        let inner =
            ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        Ok(HttpClient::new(Patient { inner, patience }))
    }
}

#[derive(Debug)]
struct Patient {
    inner: HttpClient,
    patience: Duration,
}

fn silence(patience: Duration) -> HttpError {
    HttpError::new(
        HttpErrorKind::Timeout,
        std::io::Error::other(format!("nothing came for {patience:?}")),
    )
}

#[async_trait]
impl HttpService for Patient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let patience = self.patience;
        let sending =
            Duration::from_secs((request.body().content_length() / SLOWEST_BYTES_A_SECOND) as u64);
        let answer = timeout(patience + sending, self.inner.execute(request)).await;
        let (head, body) = answer.map_err(|_| silence(patience))??.into_parts();

        let frames = stream::try_unfold(body.bytes_stream(), move |mut chunks| async move {
            let chunk = timeout(patience, chunks.next())
                .await
                .map_err(|_| silence(patience))?;
            Ok(chunk.transpose()?.map(|bytes| (Frame::data(bytes), chunks)))
        });
        let frames = sync_wrapper::SyncStream::new(frames);
        Ok(HttpResponse::from_parts(
            head,
            HttpResponseBody::new(StreamBody::new(frames)),
        ))
    }
}
