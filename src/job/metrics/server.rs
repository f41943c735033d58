//! Answers `GET /metrics` on the one address that the user has given.
//!
//! It has a thread of its own, so it also answers while the job is stuck, which is when it is needed most. It stops
//! listening when it is dropped.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, plan_err};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

use super::scrape::Scrape;
use crate::error::typed;
use crate::exec::Interrupt;

/// Idle connections must not use up the descriptors that the job needs for its files.
const MOST_CONNECTIONS: usize = 16;
const LONGEST_CONNECTION: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("cannot serve the metrics at {0}: {1}; give `metrics` another address")]
struct CannotListen(String, io::Error);

pub(crate) struct MetricsServer {
    pub scrape: Arc<Scrape>,
    pub address: SocketAddr,
    stop: Interrupt,
    thread: Option<JoinHandle<()>>,
}

impl MetricsServer {
    pub fn start(address: &str, scrape: Scrape) -> Result<Self> {
        let Some(wanted) = address
            .to_socket_addrs()
            .ok()
            .and_then(|mut all| all.next())
        else {
            return plan_err!(
                "`metrics` is '{address}', but must be HOST:PORT, such as 127.0.0.1:9464, or 0.0.0.0:9464 for every network"
            );
        };
        Self::listen(wanted, Arc::new(scrape)).map_err(|error| {
            typed(
                CannotListen(address.to_owned(), error),
                DataFusionError::Execution,
            )
        })
    }

    fn listen(address: SocketAddr, scrape: Arc<Scrape>) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let (address, stop) = (listener.local_addr()?, Interrupt::default());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (served, stopped) = (Arc::clone(&scrape), stop.clone());
        let thread = std::thread::spawn(move || {
            _ = runtime.block_on(stopped.unless_raised(serve(listener, served)));
        });
        Ok(Self {
            scrape,
            address,
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for MetricsServer {
    /// The next run may want the same port at once.
    fn drop(&mut self) {
        self.stop.raise();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn serve(listener: TcpListener, scrape: Arc<Scrape>) -> Result<()> {
    let (listener, mut connections) =
        (tokio::net::TcpListener::from_std(listener)?, JoinSet::new());
    loop {
        if connections.len() == MOST_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let scrape = Arc::clone(&scrape);
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(response(request.uri().path(), &scrape)))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(socket), service);
        connections.spawn(tokio::time::timeout(LONGEST_CONNECTION, connection));
    }
}

fn response(path: &str, scrape: &Scrape) -> Response<String> {
    let (status, text) = match ["/", "/metrics"].contains(&path).then(|| scrape.text()) {
        Some(Ok(text)) => (StatusCode::OK, text),
        Some(Err(_)) => (StatusCode::INTERNAL_SERVER_ERROR, String::new()),
        None => (
            StatusCode::NOT_FOUND,
            "the metrics are at /metrics\n".to_owned(),
        ),
    };
    let mut response = Response::new(text);
    *response.status_mut() = status;
    let format = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, format);
    response
}
