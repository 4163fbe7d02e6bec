use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a host has read of one setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reading {
    /// The setting's name, as `nodesmith verify` shows it. `*` stands for all that are not listed.
    pub setting: String,
    /// It was `Read` in effect, `Differs`, was `Skipped` on this host, or was `NotRead`.
    pub state: ReadingState,
    /// The value that was found, or else the reason.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub found: String,
}

/// How a setting compares with what is wanted.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum ReadingState {
    Differs,
    NotRead,
    Skipped,
    Read,
}
