//! Kernel parameters, by their dotted names.

use super::Kind;

pub const KIND: Kind = Kind { settings: |spec| &spec.sysctl, folder: "/proc/sys", path };

/// As in sysctl(8): in a dotted name, a slash stands for a dot, as in `net.ipv4.conf.eth0/100`.
fn path(key: &str) -> String {
    let is_dotted = key.find(['.', '/']).is_some_and(|at| key[at..].starts_with('.'));
    let swap = |c| match c {
        '.' if is_dotted => '/',
        '/' if is_dotted => '.',
        other => other,
    };
    format!("/proc/sys/{}", key.chars().map(swap).collect::<String>())
}
