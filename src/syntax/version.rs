//! Versions as people write them: a leading `v`, and missing parts, are fine.

use semver::{BuildMetadata, Prerelease, Version};

pub fn parse(text: &str) -> Option<Version> {
    let (text, build) = split_suffix(text, '+')?;
    let (numbers, pre) = split_suffix(text, '-')?;
    let [major, minor, patch] = release(numbers)?;
    let (pre, build) = (Prerelease::new(pre).ok()?, BuildMetadata::new(build).ok()?);
    Some(Version { major, minor, patch, pre, build })
}

/// The three numbers alone. Any suffix is ignored, since distributions' kernels keep to no rule.
pub fn release(text: &str) -> Option<[u64; 3]> {
    let numbers = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next()?;
    let mut release = [0; 3];
    for (index, number) in numbers.split('.').enumerate() {
        *release.get_mut(index)? = number.parse().ok()?;
    }
    Some(release)
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    match text.split_once(mark) {
        Some((_, "")) => None,
        parts => Some(parts.unwrap_or((text, ""))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn d8_a_rhel_kernel_has_a_release() {
        assert_eq!(release("5.14.0-427.13.1.el9_4.x86_64"), Some([5, 14, 0]));
        assert_eq!(release("v22.04"), Some([22, 4, 0]));
        assert_eq!([release("1.2.3.4"), release("soon"), release("")], [None; 3]);
        assert_eq!(parse("v1.2-rc.1+b").unwrap().to_string(), "1.2.0-rc.1+b");
    }
}
