//! The bytes of our own nodes in a serialised plan: a mark, the sender's release, and then JSON.
//!
//! Both codecs use it. The mark tells our nodes from Ballista's, and bytes from another release are refused, since a
//! client and a server that disagree could give wrong pairs.

use datafusion::common::{DataFusionError, Result, exec_err};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MARK: &[u8] = b"\0timejoin ";
/// Plans are never stored, and two releases may not agree on what one means.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub(super) fn seal(content: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.extend([MARK, RELEASE.as_bytes(), b"\0"].concat());
    serde_json::to_writer(bytes, content).map_err(|error| DataFusionError::External(error.into()))
}

/// `None` if the bytes are another codec's.
pub(super) fn open<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>> {
    let Some(sealed) = bytes.strip_prefix(MARK) else {
        return Ok(None);
    };
    let mut parts = sealed.splitn(2, |byte| *byte == 0);
    let release = String::from_utf8_lossy(parts.next().unwrap_or_default());
    if release != RELEASE {
        return exec_err!(
            "this plan is from timejoin {release}, but this process runs {RELEASE}: run one version on the client, the scheduler and the executors"
        );
    }
    serde_json::from_slice(parts.next().unwrap_or_default())
        .map_err(|error| DataFusionError::External(error.into()))
}
