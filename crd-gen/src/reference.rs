//! The API reference, from the same schemas as the CRDs.

use std::fmt::Write;

use serde_json::Value;

pub fn page(crds: &[Value]) -> Result<String, std::fmt::Error> {
    let mut page = String::from(
        "# API reference\n\n`make crds` writes this page from `src/api`. Required fields are in bold.\n",
    );
    for spec in crds.iter().map(|crd| &crd["spec"]) {
        let version = &spec["versions"][0];
        let schema = &version["schema"]["openAPIV3Schema"];
        let scope = if spec["scope"] == "Cluster" { "cluster-scoped" } else { "namespaced" };
        let [kind, group, version] =
            [&spec["names"]["kind"], &spec["group"], &version["name"]].map(text);
        writeln!(
            page,
            "\n## {kind}\n\n`{group}/{version}`, {scope}. {}\n",
            text(&schema["description"])
        )?;
        writeln!(page, "| Field | Type | Meaning |\n|---|---|---|")?;
        let mut described = Vec::new();
        for part in ["spec", "status"] {
            rows(&mut page, part, &schema["properties"][part], &mut described)?;
        }
    }
    Ok(page)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A structure that has been described already is referred to, not listed again.
fn rows<'a>(
    page: &mut String,
    path: &str,
    schema: &'a Value,
    described: &mut Vec<(String, &'a Value)>,
) -> std::fmt::Result {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required =
            schema["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        let bold = if is_required { "**" } else { "" };
        let (suffix, element) = innermost(field);
        let inner_path = format!("{path}.{name}{suffix}");
        let same = described.iter().find(|(_, known)| **known == element["properties"]);
        let see = same
            .map(|(known, _)| format!(" Its fields are those of `{known}`."))
            .unwrap_or_default();
        let meaning = text(&field["description"]).replace('|', r"\|");
        writeln!(page, "| {bold}`{path}.{name}`{bold} | {} | {meaning}{see} |", type_of(field))?;
        if same.is_none() && element["properties"].is_object() && name != "conditions" {
            described.push((inner_path.clone(), &element["properties"]));
            rows(page, &inner_path, element, described)?;
        }
    }
    Ok(())
}

fn innermost(schema: &Value) -> (String, &Value) {
    let inner = [("[]", &schema["items"]), (".*", &schema["additionalProperties"])];
    match inner.into_iter().find(|(_, inner)| inner.is_object()) {
        Some((step, inner)) => {
            let (rest, element) = innermost(inner);
            (format!("{step}{rest}"), element)
        }
        None => (String::new(), schema),
    }
}

fn type_of(schema: &Value) -> String {
    match (schema["enum"].as_array(), text(&schema["type"])) {
        (Some(choices), _) => {
            let shown = choices.iter().map(text).filter(|choice| !choice.is_empty());
            Vec::from_iter(shown.map(|choice| format!("`{choice}`"))).join(", ")
        }
        (_, "array") => format!("list of {}", type_of(&schema["items"])),
        (_, "object") if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        (_, "") => "integer or string".into(),
        (_, other) => schema["minimum"]
            .as_f64()
            .map_or(other.into(), |least| format!("{other}, from {least}")),
    }
}
