//! A host whose NodeState was lost may still have settings that nothing asks for any more. Nothing shows
//! whether they were withdrawn or are about to be asked for again, so they go only when a person says so.

/// On the HostReport of such a host.
pub const LABEL: &str = "nodesmith.io/leftovers";
/// On a Node: asks for the host's own values in every section that its NodeState lacks.
pub const ANNOTATION: &str = "nodesmith.io/remove-leftovers";

/// What is said of such a node.
pub fn advice() -> String {
    format!(
        "the host has settings from nodesmith that no revision asks for; apply their objects again, or annotate the Node with {ANNOTATION}=true"
    )
}
