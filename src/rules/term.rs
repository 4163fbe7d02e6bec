//! One term of `matchFeatures`: a feature, and the tests of its elements.

use std::collections::BTreeSet;

use super::expression::Expression;
use super::scope::{Elements, Scope};
use crate::api::FeatureTerm;
use crate::compact::Pairs;
use crate::message::some_of;
use crate::syntax::pattern::Allowance;

pub struct Term {
    /// The feature's name in lower case, by which it is looked up.
    pub feature: String,
    /// The name as written, by which templates reach it.
    pub template_path: (String, String),
    expressions: Option<Vec<(String, Expression)>>,
    name_test: Option<Expression>,
}

/// An element that made a term match.
#[derive(Clone, Copy, Hash)]
pub enum Element<'a> {
    Flag(&'a str),
    Attribute(&'a str, &'a str),
    Instance(&'a Pairs),
}

type Found<'a> = Result<Option<Vec<Element<'a>>>, String>;

impl Term {
    pub fn new(term: &FeatureTerm, patterns: &mut Allowance) -> Self {
        let feature = term.feature.to_lowercase();
        let (domain, name) = term.feature.split_once('.').unwrap_or((&feature, ""));
        let expressions = term.match_expressions.as_ref().map(|expressions| {
            expressions
                .iter()
                .map(|(name, test)| (name.clone(), Expression::new(test, patterns)))
                .collect()
        });
        Self {
            template_path: (domain.to_owned(), name.to_owned()),
            feature,
            expressions,
            name_test: term.match_name.as_ref().map(|test| Expression::new(test, patterns)),
        }
    }

    pub fn looks_at(&self, element: &str) -> bool {
        self.expressions.iter().flatten().any(|(name, _)| name == element)
            || self.name_test.as_ref().is_some_and(|test| test.holds_for(Some(element)) == Ok(true))
    }

    pub fn mistakes(&self) -> impl Iterator<Item = String> {
        let tests = self.expressions.iter().flatten().map(|(name, test)| (name.as_str(), test));
        tests
            .chain(self.name_test.iter().map(|test| ("matchName", test)))
            .filter_map(|(name, test)| Some(self.locate(name, test.mistake()?)))
    }

    /// The matching elements, or `None` if the term does not match.
    pub fn find<'a>(&'a self, scope: &'a Scope) -> Found<'a> {
        let Some(feature) = scope.feature(&self.feature) else { return Ok(None) };
        let mut found = Vec::new();
        if let Some(expressions) = &self.expressions {
            let named = self.find_named(expressions, &feature)?;
            let instances = self.find_instances(expressions, feature.instances)?;
            if named.is_none() && instances.is_empty() {
                return Ok(None);
            }
            found.extend(named.into_iter().flatten().chain(instances));
        }
        if let Some(test) = &self.name_test {
            let named = find_by_name(test, &feature);
            let named = named.map_err(|problem| self.locate("matchName", &problem))?;
            if named.is_empty() {
                return Ok(None);
            }
            found.extend(named);
        }
        Ok(Some(found))
    }

    /// The first test that fails, and what it fails on. `None` if the term matches.
    pub fn why_not(&self, scope: &Scope) -> Option<String> {
        self.find(scope).ok()?.is_none().then_some(())?;
        let name = &self.feature;
        let Some(feature) = scope.feature(name) else {
            return Some(format!("the node has no feature {name}"));
        };
        let tests = self.expressions.as_deref().unwrap_or_default();
        for (at, (element, test)) in tests.iter().enumerate() {
            let so_far = &tests[..=at];
            if self.find_named(so_far, &feature).ok()?.is_some()
                || !self.find_instances(so_far, feature.instances).ok()?.is_empty()
            {
                continue;
            }
            let left = self.find_instances(&tests[..at], feature.instances).ok()?;
            let of_instances = left.iter().filter_map(|found| {
                if let Element::Instance(one) = found { one.get(element) } else { None }
            });
            let as_flag = feature.flags.and_then(|flags| flags.get(element)).map(|_| "the flag");
            let values = of_instances
                .chain(feature.attributes.and_then(|attributes| attributes.get(element)))
                .chain(as_flag);
            let values: BTreeSet<_> = values.collect();
            let found = if values.is_empty() {
                format!(", since there is no {element}")
            } else {
                format!(" on {}", some_of(values))
            };
            let among = if at > 0 && !left.is_empty() {
                " among the instances that pass the tests before it"
            } else {
                ""
            };
            return Some(format!("{name}: {element} {test} fails{found}{among}"));
        }
        Some(match &self.name_test {
            Some(test) => format!("{name}: matchName {test} fails on every name"),
            None => format!("{name} has no elements"),
        })
    }

    /// A name may be a flag or an attribute. To be absent it must be neither.
    fn find_named<'a>(
        &self,
        tests: &'a [(String, Expression)],
        feature: &Elements<'a>,
    ) -> Found<'a> {
        if feature.flags.is_none() && feature.attributes.is_none() {
            return Ok(None);
        }
        let mut found = Vec::new();
        for (name, test) in tests {
            let locate = |problem: String| self.locate(name, &problem);
            let value = feature.attributes.map(|attributes| attributes.get(name));
            let as_flag = feature.flags.map(|flags| test.holds_for_flag(flags.get(name).is_some()));
            let as_flag = as_flag.transpose().map_err(locate)?;
            let as_attribute =
                value.map(|value| test.holds_for(value)).transpose().map_err(locate)?;
            let results = [as_flag, as_attribute];
            if !results.contains(&Some(true))
                || test.wants_absence() && results.contains(&Some(false))
            {
                return Ok(None);
            }
            if as_flag == Some(true) && !(test.wants_absence() && as_attribute.is_some()) {
                found.push(Element::Flag(name));
            }
            if as_attribute == Some(true) {
                found.push(Element::Attribute(name, value.flatten().unwrap_or_default()));
            }
        }
        Ok(Some(found))
    }

    fn find_instances<'a>(
        &self,
        tests: &[(String, Expression)],
        instances: &'a [Pairs],
    ) -> Result<Vec<Element<'a>>, String> {
        let mut found = Vec::new();
        'instances: for instance in instances {
            for (name, test) in tests {
                let holds = test.holds_for(instance.get(name));
                if !holds.map_err(|problem| self.locate(name, &problem))? {
                    continue 'instances;
                }
            }
            found.push(Element::Instance(instance));
        }
        Ok(found)
    }

    fn locate(&self, element: &str, problem: &str) -> String {
        format!("{} {element}: {problem}", self.feature)
    }
}

fn find_by_name<'a>(test: &Expression, feature: &Elements<'a>) -> Result<Vec<Element<'a>>, String> {
    let flags = feature.flags.into_iter().flat_map(Pairs::iter);
    let attributes = feature.attributes.into_iter().flat_map(|attributes| attributes.iter());
    let candidates = flags
        .map(|(name, _)| (name, Element::Flag(name)))
        .chain(attributes.map(|(name, value)| (name, Element::Attribute(name, value))));
    let mut named = Vec::new();
    for (name, element) in candidates {
        if test.holds_for(Some(name))? {
            named.push((name, element));
        }
    }
    named.sort_by_key(|(name, _)| *name);
    let mut found: Vec<_> = named.into_iter().map(|(_, element)| element).collect();
    for instance in feature.instances {
        let mut any = false;
        for (name, _) in instance.iter() {
            any |= test.holds_for(Some(name))?;
        }
        found.extend(any.then_some(Element::Instance(instance)));
    }
    Ok(found)
}
