//! The copy of this program that stays on the host.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Attributes, Content, Entry, entries};

/// It leads to the program from any root, even once its file has been replaced.
const OWN: &str = "/proc/self/exe";
/// Under SELinux, systemd starts nothing that has the label of `/var/lib`.
const LABEL: &[u8] = b"system_u:object_r:bin_t:s0\0";

/// Remembers the file that was last found to be this program, so that it is read only once.
#[derive(Default)]
pub struct ProgramCopy(Cell<Option<[i64; 3]>>);

pub fn size() -> u64 {
    fs::metadata(OWN).map_or(0, |about| about.len())
}

fn stamp(path: &Path) -> Option<[i64; 3]> {
    let about = fs::metadata(path).ok().filter(|about| about.mode() & 0o100 != 0)?;
    Some([about.ino() as i64, about.ctime(), about.ctime_nsec()])
}

impl ProgramCopy {
    /// Makes the file at `path` this program.
    pub fn keep(&self, root: &Path, path: &str) -> io::Result<()> {
        let target = root.join(path.trim_start_matches('/'));
        let found = stamp(&target);
        if found.is_none() || found != self.0.get() && !is_this_program(&target)? {
            let has_labels = root.join("sys/fs/selinux/enforce").exists();
            let label = has_labels.then(|| ("security.selinux".to_owned(), LABEL.to_vec()));
            let entry = Entry {
                attributes: Some(Attributes::from_iter(label)),
                ..Entry::of(Content::File(Vec::new()), Some(0o755))
            };
            entries::copy(root, path, &entry, File::open(OWN)?)?;
        }
        self.0.set(stamp(&target));
        Ok(())
    }
}

/// It compares piece by piece, since the applier's pod has less memory than two programs take.
fn is_this_program(path: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
    let (mut own, mut other) = (open(Path::new(OWN))?, open(path)?);
    loop {
        let (first, second) = (own.fill_buf()?, other.fill_buf()?);
        let length = first.len().min(second.len());
        if length == 0 || first[..length] != second[..length] {
            return Ok(first.is_empty() && second.is_empty());
        }
        own.consume(length);
        other.consume(length);
    }
}
