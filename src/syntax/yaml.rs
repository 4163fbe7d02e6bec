//! The limits of the YAML parser, whose defaults refuse ordinary files.

use serde_saphyr::{Budget, Options};

/// Callers limit a file's size, so nothing that grows with it needs a limit. The parser keeps those on
/// depth and on what aliases expand to, which a small file can make huge.
pub fn options() -> Options {
    let (mut options, mut budget, any) = (Options::default(), Budget::default(), usize::MAX);
    (budget.max_events, budget.max_nodes, budget.max_documents) = (any, any, any);
    (budget.max_aliases, budget.max_anchors, budget.max_merge_keys) = (any, any, any);
    (budget.max_buffered_comment_events, budget.max_total_comment_bytes) = (any, any);
    (budget.max_total_scalar_bytes, budget.enforce_alias_anchor_ratio) = (256 << 20, false);
    options.budget = Some(budget);
    (options.emit_comments, options.with_snippet) = (false, false);
    options
}
