//! HTTP that gives up on silence, and not on a transfer that merely takes long.
//!
//! `object_store` has one timeout, which runs from the request to the last byte of the answer.
//! This client also sees the status and the code of a refusal, which `object_store` does not pass on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use datafusion::common::Result;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService, ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};
use tokio::time::timeout;

use super::error::Refusal;
use crate::spec::Amount;

/// How a request's body is getting on cannot be seen, so it is given the time of a very slow line.
const SLOWEST_BYTES_A_SECOND: usize = 16 << 10;

/// Takes the client's timeout as the longest silence.
#[derive(Debug)]
pub(crate) struct PatientConnector {
    first_answer_within: Duration,
}

impl PatientConnector {
    /// If the endpoint has never answered in so long, no request is tried again.
    pub fn new(first_answer_within: Duration) -> Self {
        Self {
            first_answer_within,
        }
    }
}

impl HttpConnector for PatientConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let given = options.get_config_value(&ClientConfigKey::Timeout);
        let Some(patience) = given.and_then(|text| Amount::parse(&text).ok()?.duration()) else {
            return ReqwestConnector::default().connect(options);
        };
        let inner =
            ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        Ok(HttpClient::new(Patient {
            inner,
            patience,
            first_answer_by: Instant::now() + self.first_answer_within,
            has_answered: AtomicBool::new(false),
        }))
    }
}

#[derive(Debug)]
struct Patient {
    inner: HttpClient,
    patience: Duration,
    first_answer_by: Instant,
    has_answered: AtomicBool,
}

fn silence(patience: Duration) -> HttpError {
    HttpError::new(
        HttpErrorKind::Timeout,
        std::io::Error::other(format!("nothing came for {patience:?}")),
    )
}

impl Patient {
    /// `object_store` goes by an error's kind, and gives up on an unknown one.
    fn final_if_never_answered(&self, error: HttpError) -> HttpError {
        let is_unreachable = matches!(
            error.kind(),
            HttpErrorKind::Connect | HttpErrorKind::Timeout
        ) && !self.has_answered.load(Ordering::Relaxed)
            && Instant::now() >= self.first_answer_by;
        match is_unreachable {
            true => HttpError::new(HttpErrorKind::Unknown, error),
            false => error,
        }
    }
}

#[async_trait]
impl HttpService for Patient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let patience = self.patience;
        let sending =
            Duration::from_secs((request.body().content_length() / SLOWEST_BYTES_A_SECOND) as u64);
        let has_body = request.method().as_str() != "HEAD";
        let answer = timeout(patience + sending, self.inner.execute(request)).await;
        let (head, body) = answer
            .unwrap_or_else(|_| Err(silence(patience)))
            .map_err(|error| self.final_if_never_answered(error))?
            .into_parts();
        self.has_answered.store(true, Ordering::Relaxed);

        let frames = stream::try_unfold(body.bytes_stream(), move |mut chunks| async move {
            let chunk = timeout(patience, chunks.next())
                .await
                .map_err(|_| silence(patience))?;
            Ok(chunk.transpose()?.map(|bytes| (Frame::data(bytes), chunks)))
        });
        let mut body =
            HttpResponseBody::new(StreamBody::new(sync_wrapper::SyncStream::new(frames)));
        if has_body && head.status.is_client_error() {
            let answer = body.bytes().await?;
            if let Some(refusal) =
                Refusal::of(head.status.as_u16(), &String::from_utf8_lossy(&answer))
            {
                return Err(HttpError::new(HttpErrorKind::Unknown, refusal));
            }
            body = answer.into();
        }
        Ok(HttpResponse::from_parts(head, body))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use object_store::client::HttpRequestBody;

    use super::*;

    #[tokio::test]
    async fn only_an_endpoint_that_has_never_answered_is_given_up_early() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}/", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            let (mut connection, _) = listener.accept().unwrap();
            let head = BufReader::new(&connection).lines().map_while(Result::ok);
            head.take_while(|line| !line.is_empty()).for_each(drop);
            write!(
                connection,
                "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"
            )
            .unwrap();
        });
        let client = |within| {
            let options = ClientOptions::new().with_allow_http(true);
            PatientConnector::new(within).connect(&options).unwrap()
        };
        let failure = async |client: &HttpClient| {
            let mut request = HttpRequest::new(HttpRequestBody::empty());
            *request.uri_mut() = address.parse().unwrap();
            client
                .execute(request)
                .await
                .err()
                .map(|error| error.kind())
        };

        let answered = client(Duration::ZERO);
        assert_eq!(failure(&answered).await, None);
        server.join().unwrap();
        assert_eq!(failure(&answered).await, Some(HttpErrorKind::Connect));
        assert_eq!(
            failure(&client(Duration::from_secs(3600))).await,
            Some(HttpErrorKind::Connect)
        );
        assert_eq!(
            failure(&client(Duration::ZERO)).await,
            Some(HttpErrorKind::Unknown)
        );
    }
}
