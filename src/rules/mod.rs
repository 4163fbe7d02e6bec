//! Features and rules in; labels, annotations, taints and extended resources out. No I/O.

mod evaluate;
mod expression;
mod facts;
mod giving;
mod memo;
mod policy;
mod rule;
mod scope;
mod template;
mod term;

pub use evaluate::{
    Evaluation, Evaluations, Origin, Outputs, Problem, ProblemKind, Requests, admit, evaluate,
};
pub use facts::Facts;
pub use giving::may_give;
pub use policy::{OutputKind, Policy};
pub use rule::{Hit, Rule};
pub use scope::Scope;
