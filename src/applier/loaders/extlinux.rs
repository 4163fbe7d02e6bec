//! `extlinux.conf` as it is written by hand, for a Jetson or for U-Boot. Only the default label gets our
//! arguments, so that any other leaves a way in.

use std::ops::Range;

use super::booted;
use super::lines::{self, Lines, PLAIN};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

pub const FILE: &str = "/boot/extlinux/extlinux.conf";

pub const LOADER: Lines = Lines {
    name: "extlinux",
    is_present,
    sources: |_| vec![(FILE.into(), of_default_label)],
    check_host,
    ..PLAIN
};

pub fn is_present(host: &dyn Host) -> bool {
    host.has(FILE) && !booted::by_grub(host)
}

fn check_host(host: &dyn Host) -> Result {
    match host.has(&format!("{FILE}.sig")) && booted::is_secure(host) {
        true => Err(Error::Unsupported(format!(
            "{FILE} is signed; add the arguments and sign it again"
        ))),
        false => Ok(()),
    }
}

pub fn of_default_label(text: &str) -> Vec<Range<usize>> {
    let labels = lines::after_keyword(text, "label");
    let default = lines::after_keyword(text, "default").pop().map(|name| &text[name]);
    let marked = lines::after_keyword(text, "menu")
        .into_iter()
        .rfind(|place| text[place.clone()].eq_ignore_ascii_case("default"));
    let marked = marked.and_then(|mark| labels.iter().rposition(|label| label.start < mark.start));
    let at = marked
        .or(labels.iter().position(|label| Some(&text[label.clone()]) == default))
        .unwrap_or(0);
    let Some(own) = labels
        .get(at)
        .map(|label| label.end..labels.get(at + 1).map_or(text.len(), |next| next.start))
    else {
        return Vec::new();
    };
    Vec::from_iter(
        lines::after_keyword(text, "append").into_iter().rfind(|place| own.contains(&place.start)),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_label_is_found_by_name_or_by_its_mark() {
        for (top, mark, expected) in
            [("", "", "a"), ("DEFAULT new", "", "b"), ("", "MENU DEFAULT", "b")]
        {
            let text = format!("{top}\nLABEL old\n APPEND a\nLABEL new\n {mark}\n APPEND b\n");
            assert_eq!(&text[super::of_default_label(&text).remove(0)], expected);
        }
    }
}
