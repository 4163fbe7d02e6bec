//! Extended attributes. They stay with a file when another is renamed over it, so they are carried across.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;

use super::Attributes;

/// The kernel's limit for a value, and for the list of names.
const MAX_BYTES: usize = 64 << 10;
/// These vouch for a file's contents, so other contents must not have them.
const OF_CONTENTS: [&str; 3] = ["security.capability", "security.ima", "security.evm"];

pub fn read(file: impl AsFd) -> io::Result<Attributes> {
    let mut buffer = vec![0; MAX_BYTES];
    let length = match fs::flistxattr(&file, &mut buffer[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    let names = String::from_utf8_lossy(&buffer[..length]).into_owned();
    let with_value = |name: &str| {
        let length = fs::fgetxattr(&file, name, &mut buffer[..])?;
        Ok((name.to_owned(), buffer[..length].to_vec()))
    };
    names.split_terminator('\0').map(with_value).collect()
}

/// Those that a file takes over from this one, which it replaces.
pub fn inherited(file: impl AsFd) -> io::Result<Attributes> {
    let mut all = read(file)?;
    all.retain(|name, _| !OF_CONTENTS.contains(&&**name));
    Ok(all)
}

/// A change of owner clears capabilities, so this must come after that.
pub fn write(file: impl AsFd, attributes: &Attributes) -> io::Result<()> {
    // The kernel works this one out itself.
    for (name, value) in attributes.iter().filter(|(name, _)| *name != "security.evm") {
        match fs::fsetxattr(&file, name, value, XattrFlags::empty()) {
            // A file system with one label for all of its files shows that, and takes none.
            Ok(()) | Err(Errno::NOTSUP) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
