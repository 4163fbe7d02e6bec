//! Files under `/sys`, by their paths.

use super::Kind;

pub const KIND: Kind = Kind { settings: |spec| &spec.sysfs, folder: "/sys", path: str::to_owned };
