//! Reads and writes users' files. A path is walked one open folder at a time, so a link that someone
//! puts in its way, even meanwhile, cannot lead a write elsewhere.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{self, Access, AtFlags, FileType, Gid, Mode, OFlags, StatVfsMountFlags, Uid};
use rustix::io::Errno;

use super::{Content, Disk, Entry, attributes};

/// Distributions make links of these. They are followed, within the host's root.
const USUAL_LINKS: [&str; 11] =
    ["bin", "sbin", "lib", "lib64", "usr/sbin", "usr/local", "opt", "home", "root", "srv", "mnt"];
/// The kubelet would load any other name from its manifests folder, and GRUB any `.cfg`.
const TEMPORARY: &str = ".nodesmith.tmp";
const MAX_BYTES: u64 = 256 << 20;
/// The numbers of FAT and exFAT, which keep neither modes nor owners.
const WITHOUT_MODES: [u32; 2] = [0x4d44, 0x2011_bab0];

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

/// As [`locate`], for the path or else the nearest one above it whose folder exists.
fn locate_nearest<'a>(root: &Path, path: &'a str) -> io::Result<(OwnedFd, &'a str)> {
    match (locate(root, path, false)?, path.rsplit_once('/')) {
        (Some(found), _) => Ok(found),
        (None, Some((above, _))) => locate_nearest(root, above),
        (None, None) => Err(ErrorKind::NotFound.into()),
    }
}

fn open(folder: &OwnedFd, name: &str) -> rustix::io::Result<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    fs::openat(folder, name, flags, Mode::empty()).map(File::from)
}

fn has_modes(file: &File) -> io::Result<bool> {
    Ok(!WITHOUT_MODES.contains(&(fs::fstatfs(file)?.f_type as u32)))
}

pub fn read(root: &Path, path: &str) -> io::Result<Option<Entry>> {
    let Some((folder, name)) = locate(root, path, false)? else { return Ok(None) };
    let mut file = match open(&folder, name) {
        Err(Errno::NOENT) => return Ok(None),
        Err(Errno::LOOP) => {
            let about = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
            let link = Entry::link(&fs::readlinkat(&folder, name, Vec::new())?.to_string_lossy());
            return Ok(Some(Entry { user: Some(about.st_uid), group: Some(about.st_gid), ..link }));
        }
        opened => opened?,
    };
    let (about, mut bytes) = (file.metadata()?, Vec::new());
    let content = match () {
        () if about.is_dir() => Content::Folder,
        () if about.is_file() && about.len() <= MAX_BYTES => {
            file.read_to_end(&mut bytes)?;
            Content::File(bytes)
        }
        () => return Err(io::Error::other("it is not a plain file of at most 256 MiB")),
    };
    let about = Some(about).filter(|_| has_modes(&file).unwrap_or(true));
    Ok(Some(Entry {
        content,
        mode: about.as_ref().map(|about| about.mode() & 0o7777),
        user: about.as_ref().map(MetadataExt::uid),
        group: about.as_ref().map(MetadataExt::gid),
        attributes: Some(attributes::read(&file)?),
    }))
}

/// A folder that is not empty stays.
fn remove(folder: &OwnedFd, name: &str) -> io::Result<()> {
    // On a read-only mount, unlinking fails even for a name that does not exist.
    let removed = match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(()),
        Ok(about) if FileType::from_raw_mode(about.st_mode).is_dir() => {
            fs::unlinkat(folder, name, AtFlags::REMOVEDIR)
        }
        _ => fs::unlinkat(folder, name, AtFlags::empty()),
    };
    Ok(removed.or_else(|error| if error == Errno::NOTEMPTY { Ok(()) } else { Err(error) })?)
}

pub fn write(root: &Path, path: &str, entry: Option<&Entry>) -> io::Result<()> {
    let Some((folder, name)) = locate(root, path, entry.is_some())? else { return Ok(()) };
    remove(&folder, TEMPORARY)?;
    match entry.map(|entry| (entry, &entry.content)) {
        None => remove(&folder, name)?,
        Some((entry, Content::File(bytes))) => replace(&folder, name, entry, &bytes[..])?,
        Some((entry, Content::Link(target))) => {
            fs::symlinkat(target, &folder, TEMPORARY)?;
            let (user, group) = (entry.user.map(Uid::from_raw), entry.group.map(Gid::from_raw));
            fs::chownat(&folder, TEMPORARY, user, group, AtFlags::SYMLINK_NOFOLLOW)?;
            fs::renameat(&folder, TEMPORARY, &folder, name)?;
        }
        Some((entry, Content::Folder)) => {
            match fs::mkdirat(&folder, name, Mode::from(0o700)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
            describe(&open(&folder, name)?, entry)?;
        }
    }
    Ok(fs::fsync(&folder)?)
}

/// As [`write`], for a file whose contents come from `source`.
pub fn copy(root: &Path, path: &str, entry: &Entry, source: impl Read) -> io::Result<()> {
    let (folder, name) = locate(root, path, true)?.ok_or(ErrorKind::NotFound)?;
    remove(&folder, TEMPORARY)?;
    replace(&folder, name, entry, source)?;
    Ok(fs::fsync(&folder)?)
}

/// Half a file would keep a full disk full, so none is left.
fn replace(folder: &OwnedFd, name: &str, entry: &Entry, mut source: impl Read) -> io::Result<()> {
    let mut fill = || {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(folder, TEMPORARY, flags, Mode::from(0o600))?);
        io::copy(&mut source, &mut file)?;
        if let (None, Ok(earlier)) = (&entry.attributes, open(folder, name)) {
            attributes::write(&file, &attributes::inherited(earlier)?)?;
        }
        describe(&file, entry)?;
        Ok(fs::renameat(folder, TEMPORARY, folder, name)?)
    };
    fill().inspect_err(|_: &io::Error| _ = remove(folder, TEMPORARY))
}

/// Gives an open file or folder the entry's owner, attributes and mode.
fn describe(file: &File, entry: &Entry) -> io::Result<()> {
    if has_modes(file)? {
        fchown(file, entry.user, entry.group)?;
        entry.attributes.iter().try_for_each(|all| attributes::write(file, all))?;
        let usual = if entry.content == Content::Folder { 0o755 } else { 0o644 };
        file.set_permissions(PermissionsExt::from_mode(entry.mode.unwrap_or(usual)))?;
    }
    file.sync_all()
}

/// Asks the kernel about the file, and about the nearest folder that exists.
pub fn check_writable(root: &Path, path: &str) -> io::Result<()> {
    let (folder, name) = locate_nearest(root, path)?;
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

/// The file system that the path is on, or would be on.
pub fn disk(root: &Path, path: &str) -> io::Result<Disk> {
    let (folder, _) = locate_nearest(root, path)?;
    let about = fs::fstatvfs(&folder)?;
    Ok(Disk {
        device: fs::fstat(&folder)?.st_dev,
        free_bytes: about.f_bavail.saturating_mul(about.f_frsize),
        runs_programs: !about.f_flag.contains(StatVfsMountFlags::NOEXEC),
    })
}

pub fn remove_folder(root: &Path, path: &str) -> io::Result<()> {
    locate(root, path, false)?
        .map_or(Ok(()), |(above, name)| Ok(fs::unlinkat(above, name, AtFlags::REMOVEDIR)?))
}
