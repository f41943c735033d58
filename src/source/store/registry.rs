//! The object stores of a session, each made when it is first named.
//!
//! DataFusion wants each bucket registered before a query names it. With this registry, a script can read and write any
//! `s3://` location as it goes.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use object_store::ObjectStore;
use url::Url;

use super::any_path::{ANY_PATH_URL, AnyPathStore};
use super::s3::connect::connect;

#[derive(Debug, Default)]
pub(crate) struct StoresOnDemand(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for StoresOnDemand {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if url.as_str().starts_with(ANY_PATH_URL) {
            return Ok(Arc::new(AnyPathStore));
        }
        if url.scheme() == "s3" && self.0.get_store(url).is_err() {
            self.0.register_store(url, connect(url)?);
        }
        self.0.get_store(url)
    }
}
