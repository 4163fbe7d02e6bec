//! Reads and writes users' files. A path is walked one open folder at a time, so a link that someone
//! puts in its way, even meanwhile, cannot lead a write elsewhere.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{self, Access, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::Entry;

/// Distributions make links of these. They are followed, within the host's root.
const USUAL_LINKS: [&str; 11] =
    ["bin", "sbin", "lib", "lib64", "usr/sbin", "usr/local", "opt", "home", "root", "srv", "mnt"];
const TEMPORARY: &str = ".nodesmith.tmp";
const MAX_BYTES: u64 = 256 << 20;

fn open_folder(root: &Path, path: &str, creates: bool, links_left: u8) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." { _ = parts.pop() } else { parts.push(part) }
    }
    let mut folder = fs::open(root, flags, Mode::empty())?;
    for (at, part) in parts.iter().enumerate() {
        if let Ok(target) = fs::readlinkat(&folder, *part, Vec::new()) {
            let (link, target) = (parts[..=at].join("/"), target.to_string_lossy());
            if links_left == 0 || !USUAL_LINKS.contains(&&*link) {
                return Err(io::Error::other(format!(
                    "/{link} is a link; name the folder that it leads to instead"
                )));
            }
            let above = if target.starts_with('/') { String::new() } else { parts[..at].join("/") };
            return open_folder(
                root,
                &[&above, &*target, &parts[at + 1..].join("/")].join("/"),
                creates,
                links_left - 1,
            );
        }
        if creates && fs::mkdirat(&folder, *part, Mode::from(0o755)).is_ok() {
            fs::fsync(&folder)?;
        }
        folder = fs::openat(&folder, *part, flags | OFlags::NOFOLLOW, Mode::empty())?;
    }
    Ok(folder)
}

/// The path's folder and its last name. `None` if the folder does not exist.
fn locate<'a>(root: &Path, path: &'a str, creates: bool) -> io::Result<Option<(OwnedFd, &'a str)>> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    match open_folder(root, folder, creates, 4) {
        Err(error) if error.kind() == ErrorKind::NotFound && !creates => Ok(None),
        folder => Ok(Some((folder?, name))),
    }
}

pub fn read(root: &Path, path: &str) -> io::Result<Option<Entry>> {
    let Some((folder, name)) = locate(root, path, false)? else { return Ok(None) };
    let mut file = match fs::openat(
        &folder,
        name,
        OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    ) {
        Err(Errno::NOENT) => return Ok(None),
        Err(Errno::LOOP) => {
            return Ok(Some(Entry::Link(
                fs::readlinkat(&folder, name, Vec::new())?.to_string_lossy().into(),
            )));
        }
        opened => File::from(opened?),
    };
    let (about, mut bytes) = (file.metadata()?, Vec::new());
    if !about.is_file() || about.len() > MAX_BYTES {
        return Err(io::Error::other("it is not a plain file of at most 256 MiB"));
    }
    file.read_to_end(&mut bytes)?;
    Ok(Some(Entry::File {
        bytes,
        mode: about.mode() & 0o7777,
        user: Some(about.uid()),
        group: Some(about.gid()),
    }))
}

pub fn write(root: &Path, path: &str, entry: Option<&Entry>) -> io::Result<()> {
    let Some((folder, name)) = locate(root, path, entry.is_some())? else { return Ok(()) };
    // On a read-only mount, unlinking fails even for a name that does not exist.
    let remove = |name| match fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(()),
        _ => fs::unlinkat(&folder, name, AtFlags::empty()),
    };
    remove(TEMPORARY)?;
    match entry {
        None => remove(name)?,
        Some(Entry::Link(target)) => fs::symlinkat(target, &folder, TEMPORARY)?,
        Some(Entry::File { bytes, mode, user, group }) => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(&folder, TEMPORARY, flags, Mode::from(0o600))?);
            file.write_all(bytes)?;
            fchown(&file, *user, *group)?;
            file.set_permissions(PermissionsExt::from_mode(*mode))?;
            file.sync_all()?;
        }
    }
    if entry.is_some() {
        fs::renameat(&folder, TEMPORARY, &folder, name)?;
    }
    Ok(fs::fsync(&folder)?)
}

/// Asks the kernel about the file, and about the nearest folder that exists.
pub fn check_writable(root: &Path, path: &str) -> io::Result<()> {
    let Some((folder, name)) = locate(root, path, false)? else {
        return check_writable(root, path.rsplit_once('/').map_or("", |(above, _)| above));
    };
    let is_file = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)
        .is_ok_and(|about| FileType::from_raw_mode(about.st_mode).is_file());
    for name in ["."].into_iter().chain(is_file.then_some(name)) {
        // A file's mode is no obstacle, since the file is replaced.
        if let Err(error @ (Errno::ROFS | Errno::PERM)) =
            fs::accessat(&folder, name, Access::WRITE_OK, AtFlags::empty())
        {
            return Err(error.into());
        }
    }
    Ok(())
}

pub fn remove_folder(root: &Path, path: &str) -> io::Result<()> {
    locate(root, path, false)?
        .map_or(Ok(()), |(above, name)| Ok(fs::unlinkat(above, name, AtFlags::REMOVEDIR)?))
}
