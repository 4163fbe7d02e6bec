//! Kubernetes' rules for label keys and values.

pub const MAX_VALUE_LENGTH: usize = 63;

/// The namespace, which may be empty, and the name.
pub fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}

/// Whether `namespace` is `domain` or lies below it.
pub fn is_within(namespace: &str, domain: &str) -> bool {
    namespace.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub fn is_value_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

/// Cuts off what a label value may not start or end with.
pub fn trim_to_alphanumeric(text: &str) -> &str {
    text.trim_matches(|c: char| !c.is_ascii_alphanumeric())
}

pub fn check_value(value: &str) -> Result<(), &'static str> {
    if value.len() > MAX_VALUE_LENGTH {
        Err("the value is longer than 63 characters")
    } else if !value.chars().all(is_value_char) || trim_to_alphanumeric(value) != value {
        Err(
            "a value may hold only letters, digits, '-', '_' and '.', with a letter or digit at each end",
        )
    } else {
        Ok(())
    }
}

pub fn check_key(key: &str) -> Result<(), &'static str> {
    let (namespace, name) = split(key);
    if key.contains('/') && !is_dns_subdomain(namespace) {
        Err("the part before '/' must be a lower-case DNS name")
    } else if name.is_empty() || check_value(name).is_err() {
        Err(
            "a name has 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
        )
    } else {
        Ok(())
    }
}

pub fn is_dns_subdomain(name: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-';
        !label.is_empty() && label.bytes().all(allowed) && label.trim_matches('-') == label
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Whether it can be a systemd unit's name, and cannot be taken for a flag or a path.
pub fn is_unit(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":_.@-\\".contains(c);
    (1..=255).contains(&name.len()) && !name.starts_with(['-', '.']) && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_values_follow_kubernetes() {
        for key in ["a", "A_b.c-1", "acme.io/x"] {
            assert_eq!(check_key(key), Ok(()), "{key}");
        }
        for key in ["", "/a", "a/", "Acme.io/a", "a..b/c", "a/b/c", "-a", "a b", &"a".repeat(64)] {
            assert!(check_key(key).is_err(), "{key}");
        }
        assert_eq!(check_value(""), Ok(()));
        assert!(check_value("é").is_err() && check_value("a.").is_err());
        assert!(is_within("a.kubernetes.io", "kubernetes.io"));
        assert!(!is_within("akubernetes.io", "kubernetes.io"));
    }
}
