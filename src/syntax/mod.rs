//! Small notations that Kubernetes and NFD take from Go, and the wording of messages.

pub mod cmdline;
pub mod duration;
pub mod message;
pub mod names;
pub mod pattern;
pub mod quantity;
pub mod selector;
pub mod version;

/// A short fingerprint that stays the same from release to release.
pub fn digest(content: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, content);
    data_encoding::HEXLOWER.encode(&hash.as_ref()[..8])
}
