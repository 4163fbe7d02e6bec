//! Checks that modules import each other only in the order of the manual's table, so never in a cycle.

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
