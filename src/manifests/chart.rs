//! What the output of `helm template` says about the operator.

use serde_json::Value;

/// Of one release of the chart. What the files do not have stays as it is installed.
#[derive(Clone, Default)]
pub struct Release {
    pub namespace: String,
    pub arguments: Option<Vec<String>>,
    pub config_text: Option<String>,
    pub agent_config: Value,
    pub has_applier: bool,
}

/// Notes the object if it is one of the chart's, and says whether it is.
pub fn take(releases: &mut Vec<Release>, object: &Value) -> bool {
    let label =
        |name: &str| object["metadata"]["labels"][format!("app.kubernetes.io/{name}")].as_str();
    let (kind, namespace) = (
        object["kind"].as_str().unwrap_or_default(),
        object["metadata"]["namespace"].as_str().unwrap_or_default(),
    );
    if label("name") != Some("nodesmith") {
        return kind == "CustomResourceDefinition" && label("part-of") == Some("nodesmith");
    }
    let Some(
        part @ (("Deployment" | "ConfigMap", "operator")
        | ("ConfigMap", "agent")
        | ("DaemonSet", "applier")),
    ) = label("component").map(|program| (kind, program))
    else {
        return true;
    };
    let at = releases.iter().position(|one| one.namespace == namespace).unwrap_or_else(|| {
        releases.push(Release { namespace: namespace.into(), ..Release::default() });
        releases.len() - 1
    });
    match part.0 {
        "Deployment" => {
            releases[at].arguments = serde_json::from_value(
                object["spec"]["template"]["spec"]["containers"][0]["args"].clone(),
            )
            .ok()
        }
        "ConfigMap" if part.1 == "agent" => releases[at].agent_config = object["data"].clone(),
        "ConfigMap" => {
            releases[at].config_text = object["data"]["nfd-master.conf"].as_str().map(String::from)
        }
        _ => releases[at].has_applier = true,
    }
    true
}

/// The one for `namespace`. Without `-n`, `helm template` writes `default`.
pub fn of<'a>(releases: &'a [Release], namespace: &str) -> Option<&'a Release> {
    [namespace, "default", ""]
        .into_iter()
        .find_map(|name| releases.iter().find(|one| one.namespace == name))
}
