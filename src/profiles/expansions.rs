//! What profiles have come to, so that a later pass need not expand them again.

use std::collections::HashMap;
use std::sync::Arc;

use super::expand::Expander;
use super::{Catalog, CpuFacts, Error, Resolved};

/// What a profile comes to. Nodes with the same CPUs share one.
pub type Resolution = Arc<Result<Resolved, Error>>;

/// A profile's name, and a node's facts and cloud.
pub type Question = (String, Option<CpuFacts>, Box<str>);

#[derive(Clone)]
pub struct Expansion {
    pub resolution: Resolution,
    /// The work that it has taken. It counts in every pass, so that no result depends on memory.
    pub steps: usize,
}

/// The expansions that one catalog has given. Copies are cheap.
#[derive(Clone, Default)]
pub struct Expansions {
    catalog: Arc<Catalog>,
    known: Arc<HashMap<Question, Expansion>>,
}

impl Expansions {
    /// Keeps what is known only if no profile has changed.
    pub fn with_catalog(&self, catalog: Catalog) -> Self {
        match *self.catalog == catalog {
            true => self.clone(),
            false => Self { catalog: Arc::new(catalog), known: Arc::default() },
        }
    }

    /// `known` must have come from [`Self::ask`].
    pub fn with_only(&self, known: HashMap<Question, Expansion>) -> Self {
        Self { catalog: self.catalog.clone(), known: Arc::new(known) }
    }

    pub fn ask(&self, question @ (name, cpus, provider): &Question) -> Expansion {
        self.known.get(question).cloned().unwrap_or_else(|| {
            let mut expander = Expander::new(cpus.as_ref(), provider);
            let result = super::resolve_with(&self.catalog, name, &mut expander);
            Expansion { resolution: Arc::new(result), steps: expander.steps() }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog(text: &str) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.add("NodeTuning t", "p", text);
        catalog
    }

    #[test]
    fn an_expansion_is_used_again_until_a_text_changes() {
        let (text, question) = ("[bootloader]\ncmdline=a", ("p".to_owned(), None, "".into()));
        let empty = Expansions::default().with_catalog(catalog(text));
        let first = empty.ask(&question);
        let kept = empty.with_only([(question.clone(), first.clone())].into());
        let ask = |text: &str| kept.with_catalog(catalog(text)).ask(&question).resolution;
        assert!(Arc::ptr_eq(&ask(text), &first.resolution));
        let resolved = |text: &str| Arc::unwrap_or_clone(ask(text)).unwrap();
        assert_eq!(resolved("[bootloader]\ncmdline=b").kernel_arguments, ["b"]);
        // A blank line in front leaves the text's digest as it is, but moves every line.
        assert_eq!(resolved(&format!("\n{text}")).origins, [r#"profile "p" line 3"#]);
    }
}
