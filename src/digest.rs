//! The fingerprint behind revisions and pins.

/// A short fingerprint that stays the same from release to release.
pub fn digest(content: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, content);
    data_encoding::HEXLOWER.encode(&hash.as_ref()[..8])
}

/// For content that someone else may try to match.
pub fn sha256(content: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, content).as_ref())
}

/// Whether `text` has the form of a [`digest`].
pub fn is_digest(text: &str) -> bool {
    data_encoding::HEXLOWER.decode(text.as_bytes()).is_ok_and(|bytes| bytes.len() == 8)
}
