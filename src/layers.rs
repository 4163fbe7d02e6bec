//! Checks that modules import each other only in the order of the manual's table, and that decisions stay pure.

use regex::Regex;

#[test]
fn imports_lead_only_down_the_manuals_table() {
    let rows = Regex::new(r"(?m)^\| `src/(\w+)` \|").unwrap();
    let manual = include_str!("../docs/architecture.md");
    let layers = Vec::from_iter(rows.captures_iter(manual).map(|row| row.extract::<1>().1[0]));
    let import = Regex::new(r"crate::(\w+)").unwrap();
    for folder in
        std::fs::read_dir(e2e::repository("src")).unwrap().map(|entry| entry.unwrap().path())
    {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let Some(at) = layers.iter().position(|layer| *layer == name) else {
            assert!(folder.is_file() || name == "testing", "the table lacks src/{name}");
            continue;
        };
        for file in
            walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path())
        {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for (_, [used]) in import.captures_iter(code).map(|found| found.extract()) {
                let is_test = file.to_str().unwrap().ends_with("tests.rs");
                assert!(is_test || !layers[..at].contains(&used), "{file:?} imports {used}");
            }
        }
    }
}

#[test]
fn decisions_use_no_client_runtime_or_clock() {
    let impure = r"\b(tokio|futures|async fn|Client|Api<|Api::|crate::cluster|std::(fs|net|env|thread)|(Timestamp|Instant|SystemTime|Zoned)::now)\b";
    let impure = Regex::new(impure).unwrap();
    assert!(impure.is_match("let now = Timestamp::now();"));
    let files =
        ["src/model", "src/plan"].map(e2e::repository).into_iter().flat_map(walkdir::WalkDir::new);
    for file in files.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()) {
        let text = std::fs::read_to_string(&file).unwrap();
        assert_eq!(impure.find(&text).map(|found| found.as_str()), None, "{file:?}");
    }
}
