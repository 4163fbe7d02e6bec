//! Slash-separated paths, as text.

use super::{Function, ok};

pub const FUNCTIONS: &[Function] = &[
    ("base osBase", 1..=1, |call| {
        let path = call.text(0)?;
        let last = path.rsplit('/').find(|part| !part.is_empty());
        ok(last.unwrap_or(if path.is_empty() { "." } else { "/" }))
    }),
    ("dir osDir", 1..=1, |call| ok(clean(call.text(0)?.trim_end_matches(|c| c != '/')))),
    ("clean osClean", 1..=1, |call| ok(clean(call.text(0)?))),
    ("ext osExt", 1..=1, |call| {
        let name = call.text(0)?.rsplit('/').next().unwrap_or_default();
        ok(name.rfind('.').map_or("", |dot| &name[dot..]))
    }),
    ("isAbs osIsAbs", 1..=1, |call| ok(call.text(0)?.starts_with('/'))),
];

fn clean(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && (absolute || parts.last().is_some_and(|last| *last != "..")) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    match parts.join("/") {
        joined if absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}
