use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The files and units that a host boots with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostFiles {
    /// By path. Units and their drop-ins are among them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, HostFile>,
    /// Whether each of these units is enabled.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, bool>,
}

/// One file, folder or link of a host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostFile {
    /// In base64.
    pub contents: String,
    /// Whether the contents go after those of the host's own file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub append: bool,
    /// Left out, it is 0644, or that of the file which is appended to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<i32>,
    /// A name or a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// A name or a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Makes it a link to `/dev/null` instead, which masks a unit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mask: bool,
    /// Takes away the host's own link to `/dev/null`, and leaves anything else.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unmask: bool,
    /// Makes it a folder instead, whose mode is 0755 or the one that it has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub directory: bool,
    /// Makes it a symbolic link to this path instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// What a change of it takes in place of a reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_change: Option<Vec<super::FileAction>>,
    /// The operator's Secret that has its contents. That name stands for them in every digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
    /// From that Secret. It keeps short contents from being guessed by the name of their SealedFileSet.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub salt: String,
}

impl HostFile {
    pub(crate) fn with(contents: &[u8]) -> Self {
        Self { contents: data_encoding::BASE64.encode(contents), ..Self::default() }
    }

    /// What it is, without its contents, which may be secret.
    pub(crate) fn describe(&self) -> String {
        let mode = self.mode.map(|mode| format!("mode {mode:04o}"));
        let kind = match &self.link {
            Some(target) => Some(format!("a link to {target}")),
            None if self.mask => Some("masked".into()),
            None if self.unmask => Some("not masked".into()),
            None if self.directory => Some("a directory".into()),
            None if self.append => Some("appended to".into()),
            None => mode.is_none().then(|| "mode 0644".into()),
        };
        let owners = [("user", &self.user), ("group", &self.group)].into_iter();
        let owners = owners.filter_map(|(what, name)| Some(format!("{what} {}", name.as_ref()?)));
        Vec::from_iter(kind.into_iter().chain(mode).chain(owners)).join(", ")
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        data_encoding::BASE64.decode(self.contents.as_bytes()).unwrap_or_default()
    }
}
