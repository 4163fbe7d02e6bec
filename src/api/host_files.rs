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

/// One file of a host.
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
}

impl HostFile {
    pub(crate) fn with(contents: &[u8]) -> Self {
        Self { contents: data_encoding::BASE64.encode(contents), ..Self::default() }
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        data_encoding::BASE64.decode(self.contents.as_bytes()).unwrap_or_default()
    }
}
