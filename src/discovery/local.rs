//! The files in `features.d`, which other programs on the host write.

use std::path::PathBuf;

use k8s_openapi::jiff::Timestamp;

use super::found::Attributes;
use super::{CONFIG_FOLDER, Found, Host, Labels, Survey};

const MAX_FILE_BYTES: u64 = 64 * 1024;

pub fn files(host: &Host) -> Vec<PathBuf> {
    host.drop_ins(&host.path(CONFIG_FOLDER).join("features.d"))
}

pub fn discover(Survey { host, now, .. }: &Survey, found: &mut Found) {
    let mut all = Entries::default();
    for path in files(host).into_iter().filter(|path| path.is_file()) {
        let content = host.attempt(&path, |path| match path.metadata()?.len() {
            0..=MAX_FILE_BYTES => std::fs::read(path),
            _ => Err(std::io::Error::other(format!(
                "it is over the limit of {MAX_FILE_BYTES} bytes"
            ))),
        });
        let note = |line, problem| host.note(format!("{path:?} line {line}: {problem}"));
        let entries = parse(&String::from_utf8_lossy(&content.unwrap_or_default()), *now, note);
        all.features.extend(entries.features);
        all.labels.extend(entries.labels);
    }
    found.set_attributes("local.feature", all.features);
    found.set_attributes("local.label", all.labels);
}

#[derive(Default)]
struct Entries {
    features: Attributes,
    labels: Attributes,
}

/// An expiry time holds for the lines after it. The other directives hold for the next entry.
fn parse(text: &str, now: Timestamp, note: impl Fn(usize, String)) -> Entries {
    let mut entries = Entries::default();
    let (mut expired, mut as_feature, mut as_label) = (false, true, true);
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines.map(str::trim)) {
        let (name, value) = line.split_once('=').unwrap_or((line, "true"));
        let (name, value) = (name.trim(), value.trim());
        match name.strip_prefix("# +") {
            Some("no-feature") => as_feature = false,
            Some("no-label") => as_label = false,
            Some("expiry-time") => match value.parse::<Timestamp>() {
                Ok(time) => expired = time < now,
                Err(_) => {
                    note(number, format!("{value:?} is not a time such as 2030-01-02T15:04:05Z"))
                }
            },
            Some(other) => note(number, format!("there is no directive {other:?}")),
            None if line.is_empty() || line.starts_with('#') || expired => {}
            None => {
                for (wanted, map) in
                    [(as_feature, &mut entries.features), (as_label, &mut entries.labels)]
                {
                    if wanted {
                        map.insert(name.into(), value.into())
                    } else {
                        map.remove(name)
                    };
                }
                (as_feature, as_label) = (true, true);
            }
        }
    }
    entries
}

pub fn labels(_: &Survey, found: &Found) -> Labels {
    found.attributes("local.label").map(|(name, value)| (name.clone(), value.clone())).collect()
}
