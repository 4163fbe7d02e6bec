//! Keeps a pool's files from the nodes that do not get them.
//!
//! Every applier may read every SealedFileSet, since RBAC cannot tell nodes apart. So a set is
//! encrypted, and its key is sealed to the public key of each applier that gets it. All keys and
//! nonces of the operator follow from the content, so it stores no secret and planning stays pure.

use std::io::{Read, Write};

use crypto_box::aead::Aead;
use crypto_box::{PublicKey, SalsaBox, SecretKey};
use data_encoding::{BASE64, HEXLOWER};
use flate2::Compression;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use crate::api::HostFiles;

/// No set within the limits on files comes near this.
const MAX_OPENED_BYTES: u64 = 8 << 20;

/// The key of one set of files.
#[derive(Clone, PartialEq)]
pub struct SetKey([u8; 32]);

/// An applier's secret key. It lives only in memory.
pub struct ApplierKey(SecretKey);

fn derive(purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    hash.update(purpose.as_bytes());
    parts.iter().for_each(|part| hash.update(part));
    let mut bytes = [0; 32];
    bytes.copy_from_slice(hash.finish().as_ref());
    bytes
}

fn text_of(files: &HostFiles) -> Vec<u8> {
    serde_json::to_vec(files).unwrap_or_default()
}

impl SetKey {
    /// It follows the paths and contents, which only those know who may read them, and the set's `digest`.
    pub fn of(files: &HostFiles, digest: &str) -> Self {
        let texts = files
            .files
            .iter()
            .flat_map(|(path, file)| [path, "\0", &file.contents, &file.salt, "\0"]);
        let parts = Vec::from_iter(texts.chain([digest]).map(str::as_bytes));
        Self(derive("nodesmith file set key", &parts))
    }

    /// The name of the SealedFileSet.
    pub fn name(&self) -> String {
        HEXLOWER.encode(&derive("nodesmith file set name", &[&self.0])[..16])
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.0).ok().map(LessSafeKey::new)
    }

    /// The content of the SealedFileSet.
    pub fn encrypt(&self, files: &HostFiles) -> Option<String> {
        let mut packer = flate2::write::DeflateEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&text_of(files)).ok()?;
        let mut bytes = packer.finish().ok()?;
        // Another release may compress the same files otherwise, and must not use the same nonce.
        let nonce = &derive("nodesmith file set nonce", &[&self.0, &bytes])[..NONCE_LEN];
        let once = Nonce::try_assume_unique_for_key(nonce).ok()?;
        self.cipher()?.seal_in_place_append_tag(once, Aad::empty(), &mut bytes).ok()?;
        Some(BASE64.encode(&[nonce, &bytes].concat()))
    }

    /// `None` unless `content` was encrypted with this key.
    pub fn decrypt(&self, content: &str) -> Option<HostFiles> {
        let mut bytes = BASE64.decode(content.as_bytes()).ok()?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let packed = self.cipher()?.open_in_place(nonce, Aad::empty(), sealed).ok()?;
        let mut text = Vec::new();
        flate2::read::DeflateDecoder::new(&packed[..])
            .take(MAX_OPENED_BYTES)
            .read_to_end(&mut text)
            .ok()?;
        serde_json::from_slice(&text).ok()
    }

    /// `None` if `public_key` is not one.
    pub fn seal_for(&self, public_key: &str) -> Option<String> {
        let receiver = PublicKey::from_slice(&BASE64.decode(public_key.as_bytes()).ok()?).ok()?;
        // This pair of keys only ever seals this one message, so the nonce can be fixed.
        let sender = SecretKey::from(derive("nodesmith sender", &[&self.0, receiver.as_bytes()]));
        let sealed =
            SalsaBox::new(&receiver, &sender).encrypt(&Default::default(), &self.0[..]).ok()?;
        Some(BASE64.encode(&[sender.public_key().as_bytes(), &sealed[..]].concat()))
    }
}

impl ApplierKey {
    pub fn new(random: [u8; 32]) -> Self {
        Self(SecretKey::from(random))
    }

    pub fn public(&self) -> String {
        BASE64.encode(self.0.public_key().as_bytes())
    }

    /// `None` unless it was sealed for this applier.
    pub fn unseal(&self, sealed_key: &str) -> Option<SetKey> {
        let bytes = BASE64.decode(sealed_key.as_bytes()).ok()?;
        let (sender, sealed) = bytes.split_at_checked(crypto_box::KEY_SIZE)?;
        let opener = SalsaBox::new(&PublicKey::from_slice(sender).ok()?, &self.0);
        opener.decrypt(&Default::default(), sealed).ok()?.try_into().ok().map(SetKey)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::HostFile;

    #[test]
    fn only_the_applier_that_a_key_is_sealed_for_reads_the_files() {
        let mut files = HostFiles::default();
        files.files.insert("/etc/key".into(), HostFile::with(b"hunter2"));
        let (key, [own, other]) =
            (SetKey::of(&files, ""), [1, 2].map(|seed| ApplierKey::new([seed; 32])));
        let (content, sealed) =
            (key.encrypt(&files).unwrap(), key.seal_for(&own.public()).unwrap());

        assert_eq!(own.unseal(&sealed).unwrap().decrypt(&content), Some(files));
        assert!(other.unseal(&sealed).is_none());
        assert_eq!(SetKey::of(&HostFiles::default(), "").decrypt(&content), None);
        assert_eq!(key.seal_for("not a key"), None);
    }
}
