//! Writes the chart's CRD templates from the API types. With `--check` it only says if they are stale.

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
const MACHINE_CONFIG_API: &str = "(or .Values.machineConfigAPI.install .Values.applier.enabled)";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let only_check = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => return Err("usage: crd-gen [--check]".into()),
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../charts/nodesmith/templates/crds");
    let mut status = ExitCode::SUCCESS;
    for (name, text) in [
        template::<api::NodeFeature>(NFD_API)?,
        template::<api::NodeFeatureRule>(NFD_API)?,
        template::<api::NodeFeatureGroup>(NFD_API)?,
        template::<api::NodeTuning>(ALWAYS)?,
        template::<api::NodeConfig>(ALWAYS)?,
        template::<api::NodeState>(ALWAYS)?,
        template::<api::MachineConfig>(MACHINE_CONFIG_API)?,
        template::<api::MachineConfigPool>(MACHINE_CONFIG_API)?,
    ] {
        let path = folder.join(format!("{name}.yaml"));
        if !only_check {
            fs::write(path, text)?;
        } else if fs::read_to_string(path).ok() != Some(text) {
            eprintln!("the CRD {name} is stale; run `make crds`");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// A template, and not a file in `crds/`, which Helm would apply over someone else's CRD.
fn template<K: CustomResourceExt>(wanted: &str) -> Result<(&'static str, String), Box<dyn Error>> {
    let name = K::crd_name();
    let mut crd = json!(K::crd());
    crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    crd["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "nodesmith"});
    tidy(&mut crd);
    let text = [
        "{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}\n",
        &format!(
            "{{{{- if and {wanted} (include \"nodesmith.mayInstallCRD\" (list . {name:?})) }}}}\n"
        ),
        &serde_saphyr::to_string(&crd)?,
        "{{- end }}\n",
    ];
    Ok((name, text.concat()))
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
