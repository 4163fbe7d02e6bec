//! Writes the chart's CRD templates and the API reference from the API types. With `--check` it
//! only says if they are stale.

mod reference;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use kube::CustomResourceExt;
use nodesmith::api;
use serde_json::{Value, json};

/// Template expressions that say whether a group of CRDs is wanted at all.
const ALWAYS: &str = "true";
const NFD_API: &str = ".Values.nfdAPI.install";
const MACHINE_CONFIG_API: &str = r#"(include "nodesmith.wantsMachineConfigAPI" .)"#;

/// Stands for the status of an object that the operator has not seen.
const UNSEEN: &str = "UNSEEN";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let only_check = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => return Err("usage: crd-gen [--check]".into()),
    };
    let (crds, wanted): (Vec<_>, Vec<_>) = [
        (crd::<api::HostConfig>(), ALWAYS),
        (crd::<api::NodeTuning>(), ALWAYS),
        (crd::<api::PerformanceProfile>(), ALWAYS),
        (crd::<api::NodeConfig>(), ALWAYS),
        (crd::<api::RolloutPolicy>(), ALWAYS),
        (crd::<api::NodeState>(), ALWAYS),
        (crd::<api::PoolRollout>(), ALWAYS),
        (crd::<api::PoolRevision>(), ALWAYS),
        (crd::<api::RevisionSource>(), ALWAYS),
        (crd::<api::SealedFileSet>(), ALWAYS),
        (crd::<api::CpuPin>(), ALWAYS),
        (crd::<api::HostReport>(), ALWAYS),
        (crd::<api::SharedFeature>(), ALWAYS),
        (crd::<api::NodeFeature>(), NFD_API),
        (crd::<api::NodeFeatureRule>(), NFD_API),
        (crd::<api::NodeFeatureGroup>(), NFD_API),
        (crd::<api::MachineConfig>(), MACHINE_CONFIG_API),
        (crd::<api::MachineConfigPool>(), MACHINE_CONFIG_API),
        (crd::<api::KubeletConfig>(), MACHINE_CONFIG_API),
    ]
    .into_iter()
    .unzip();
    let mut files = vec![("docs/api.md".to_owned(), reference::page(&crds)?)];
    for (crd, wanted) in crds.iter().zip(wanted) {
        let name = crd["metadata"]["name"].as_str().unwrap_or_default();
        files
            .push((format!("charts/nodesmith/templates/crds/{name}.yaml"), template(crd, wanted)?));
    }
    let mut status = ExitCode::SUCCESS;
    for (name, text) in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(&name);
        if !only_check {
            fs::write(path, text)?;
        } else if fs::read_to_string(path).ok() != Some(text) {
            eprintln!("{name} is stale; run `make crds`");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn crd<K: CustomResourceExt>() -> Value {
    let mut crd = json!(K::crd());
    crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"});
    crd["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "nodesmith"});
    // kstatus would take an object that has no status yet for one that is ready.
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status");
    if let Some(status) =
        status.filter(|status| status["properties"]["observedGeneration"].is_object())
    {
        status["default"] = UNSEEN.into();
    }
    tidy(&mut crd);
    crd
}

/// A template, and not a file in `crds/`, which Helm would apply over someone else's CRD.
fn template(crd: &Value, wanted: &str) -> Result<String, Box<dyn Error>> {
    let name = &crd["metadata"]["name"];
    // Only the rollout writes these statuses.
    let needs_applier = ["MachineConfig", "MachineConfigPool"]
        .iter()
        .any(|kind| crd["spec"]["names"]["kind"] == *kind);
    let unseen = match needs_applier {
        true => "{{ if .Values.applier.enabled }}{observedGeneration: -1}{{ else }}null{{ end }}",
        false => "{observedGeneration: -1}",
    };
    let text = [
        "{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}\n",
        &format!(
            "{{{{- if and {wanted} (include \"nodesmith.mayInstallCRD\" (list . {name})) }}}}\n"
        ),
        &serde_saphyr::to_string(crd)?.replace(UNSEEN, unseen),
        "{{- end }}\n",
    ];
    Ok(text.concat())
}

/// Without `nullable`, the API server drops a null as it does on NFD's and OpenShift's CRDs.
fn tidy(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => {
            fields.retain(|key, value| key != "nullable" && *value != json!([]));
            if let Some(Value::Array(choices)) = fields.get_mut("enum") {
                choices.retain(|choice| !choice.is_null());
            }
            if let Some(Value::String(text)) = fields.get_mut("description") {
                *text = text.replace('\n', " ");
            }
            fields.values_mut().for_each(tidy);
        }
        _ => {}
    }
}
