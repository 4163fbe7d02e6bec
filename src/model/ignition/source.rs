//! The content of a file, from a `data:` URL.

use std::io::Read;

use ring::digest::{SHA256, SHA512, digest};
use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Plain(&'static str),
    #[error("its source is not base64: {0}")]
    Base64(#[from] data_encoding::DecodeError),
    #[error("its source is not gzip: {0}")]
    Gzip(#[from] std::io::Error),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    source: Option<String>,
    compression: Option<String>,
    verification: Option<Verification>,
    #[serde(rename = "httpHeaders")]
    _headers: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Verification {
    hash: Option<String>,
}

impl Source {
    /// `None` without a source.
    pub fn decode(&self, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let Some(url) = self.source.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let url = url
            .trim_start()
            .strip_prefix("data:")
            .ok_or(Error::Plain("a remote source cannot be applied here; use a data: URL"))?;
        let (kind, data) = url
            .split_once(',')
            .ok_or(Error::Plain("a data: URL needs a comma before its content"))?;
        let mut bytes = Vec::from_iter(percent_encoding::percent_decode_str(data));
        if kind.ends_with(";base64") {
            bytes.retain(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
            bytes = data_encoding::BASE64_NOPAD.decode(&bytes)?;
        }
        match self.compression.as_deref().unwrap_or_default() {
            "" => {}
            "gzip" => {
                let packed = std::mem::take(&mut bytes);
                flate2::read::MultiGzDecoder::new(&packed[..])
                    .take(limit as u64 + 1)
                    .read_to_end(&mut bytes)?;
            }
            _ => return Err(Error::Plain("compression must be gzip")),
        }
        if bytes.len() > limit {
            return Err(Error::Plain("it takes the pool's files over the limit of 768 KiB"));
        }
        if let Some(hash) = self.verification.as_ref().and_then(|one| one.hash.as_ref()) {
            let (name, algorithm) =
                if hash.starts_with("sha256") { ("sha256", &SHA256) } else { ("sha512", &SHA512) };
            let found = data_encoding::HEXLOWER.encode(digest(algorithm, &bytes).as_ref());
            if !hash.eq_ignore_ascii_case(&format!("{name}-{found}")) {
                return Err(Error::Plain("its content does not have the hash in verification"));
            }
        }
        Ok(Some(bytes))
    }
}
