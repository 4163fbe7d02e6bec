//! The manual's resources go through `plan`, and its links lead somewhere.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![plain:
        every_whole_resource_can_be_planned,
        following_one_guide_replaces_nothing_from_another,
        every_link_has_its_page_and_heading,
    ]
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs", "docs/guides"]
        .into_iter()
        .flat_map(|folder| e2e::repository(folder).read_dir().unwrap());
    let pages = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The whole resources in each of a page's blocks.
fn resources(path: &Path, text: &str) -> Vec<Vec<Value>> {
    let blocks = text.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let blocks =
        blocks.filter(|block| block.contains("apiVersion:") && block.contains("metadata:"));
    Vec::from_iter(blocks.map(|block| {
        serde_saphyr::from_str_multiple(block)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }))
}

fn identity(object: &Value) -> String {
    format!("{} {}", object["kind"], object["metadata"]["name"])
}

fn every_whole_resource_can_be_planned() {
    let mut count = 0;
    for (path, text) in pages() {
        // A later resource may build on the earlier ones of its page, and replaces one of its name.
        let mut objects = BTreeMap::new();
        for documents in resources(&path, &text) {
            objects.extend(documents.iter().map(|one| (identity(one), one.to_string())));
            let output = Shell::new().input(String::from_iter(objects.values().cloned())).run(&[
                "plan",
                "--offline",
                "-f",
                "-",
                "docs/sample-cluster.yaml",
            ]);
            assert!(output.code < 2, "{}: {}", path.display(), output.err);
            count += 1;
        }
    }
    assert!(count > 15);
}

/// That could reboot a pool that the second guide does not mention.
fn following_one_guide_replaces_nothing_from_another() {
    let examples = e2e::repository("examples").read_dir().unwrap().map(|file| file.unwrap().path());
    let examples = examples.filter(|path| path.extension().is_some_and(|ending| ending == "yaml"));
    let guides = pages().into_iter().filter(|(path, _)| path.parent().unwrap().ends_with("guides"));
    let objects = guides.flat_map(|(path, text)| resources(&path, &text)).chain(examples.map(read));
    let mut specs = BTreeMap::new();
    // A cluster has only one NodeConfig.
    for object in objects.flatten().filter(|one| one["kind"] != "NodeConfig") {
        let first = specs.entry(identity(&object)).or_insert_with(|| object["spec"].clone());
        assert_eq!(*first, object["spec"], "{}", identity(&object));
    }
    assert!(specs.len() > 10);
}

fn every_link_has_its_page_and_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        String::from_iter(words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)))
    };
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            broken.extend(
                (!target.exists() || !heading.is_empty() && !has_heading())
                    .then(|| format!("{}: {link}", path.display())),
            );
        }
    }
    assert_eq!(broken, [""; 0]);
}
