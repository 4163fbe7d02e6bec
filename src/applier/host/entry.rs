//! What a path names on a host.

use std::collections::BTreeMap;

/// By name. They hold ACLs, capabilities and SELinux labels too.
pub type Attributes = BTreeMap<String, Vec<u8>>;

/// A file, a folder or a link, with its last link not followed.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub content: Content,
    /// `None` for a link, and on a file system that keeps none.
    pub mode: Option<u32>,
    /// Without an owner, it belongs to the applier's user.
    pub user: Option<u32>,
    pub group: Option<u32>,
    /// Its extended attributes. Without them, it takes those of the file that it replaces.
    pub attributes: Option<Attributes>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    File(Vec<u8>),
    Folder,
    Link(String),
}

impl Entry {
    pub fn of(content: Content, mode: Option<u32>) -> Self {
        Self { content, mode, user: None, group: None, attributes: None }
    }

    /// A file that everyone may read.
    pub fn text(text: &str) -> Self {
        Self::of(Content::File(text.into()), Some(0o644))
    }

    pub fn link(target: &str) -> Self {
        Self::of(Content::Link(target.into()), None)
    }

    /// `None` unless it is a file.
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.content {
            Content::File(bytes) => Some(bytes),
            _ => None,
        }
    }
}
