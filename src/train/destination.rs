//! The file that a checkpoint's path leads to: claiming it, and replacing it whole or not at all.
//!
//! The files beside it have fixed names, so that killed runs leave one set of them and not one each.

use super::lock::Lock;
use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// As many symbolic links as Linux follows.
const LINK_LIMIT: usize = 40;

/// A path that is no symbolic link, in a directory that exists.
pub(super) struct Destination(PathBuf);

impl Destination {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        if path.file_name().is_none() || path.is_dir() {
            return Err(io::Error::new(io::ErrorKind::IsADirectory, "is a directory, expected a file"));
        }
        if path.exists() && !path.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "is not a regular file"));
        }
        // Unlike `canonicalize`, this also follows a link to a file that is not there yet.
        let mut destination = Self(path.to_path_buf());
        for _ in 0..=LINK_LIMIT {
            if !destination.0.is_symlink() {
                fs::create_dir_all(destination.directory())?;
                return Ok(destination);
            }
            destination.0 = destination.directory().join(fs::read_link(&destination.0)?);
        }
        Err(io::Error::new(io::ErrorKind::InvalidInput, "leads through more than 40 symbolic links"))
    }

    /// Keeps other runs away. It does not stop a write, which a hook may make to its run's own file.
    pub(super) fn claim(&self) -> io::Result<Lock> {
        Lock::take(self.beside(".run-lock"), |file| {
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => {
                    io::Error::new(io::ErrorKind::ResourceBusy, "is in use by another training loop")
                }
                TryLockError::Error(error) => error,
            })
        })
    }

    /// Waits for other writers, writes `NAME.partial`, makes it durable, and renames it.
    pub(super) fn replace(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let _turn = Lock::take(self.beside(".write-lock"), File::lock)?;
        let partial = self.beside(".partial");
        // If a leftover cannot be removed, creating the file says so.
        _ = fs::remove_file(&partial);
        let written = create_like(&partial, fs::metadata(&self.0).ok())
            .and_then(|mut file| write(&mut file).and_then(|()| file.sync_all()))
            .and_then(|()| fs::rename(&partial, &self.0));
        if written.is_err() {
            _ = fs::remove_file(&partial);
        }
        written?;
        // Not every system can sync a directory. Without it a power cut may bring back the old file.
        _ = File::open(self.directory()).and_then(|directory| directory.sync_all());
        Ok(())
    }

    fn directory(&self) -> &Path {
        self.0.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(suffix);
        path.into()
    }
}

/// A new file with the mode of the `old` one, and its group and owner as far as we may give them.
#[cfg(unix)]
fn create_like(path: &Path, old: Option<Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
    let Some(old) = old else { return File::create_new(path) };
    // It starts private, because whoever opened it now could read it after its mode has changed.
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    _ = fchown(&file, None, Some(old.gid()));
    _ = fchown(&file, Some(old.uid()), None);
    // A file system with one mode for all, such as FAT, may refuse even to set that one.
    if file.metadata()?.permissions() != old.permissions() {
        file.set_permissions(old.permissions())?;
    }
    Ok(file)
}

#[cfg(not(unix))]
fn create_like(path: &Path, _: Option<Metadata>) -> io::Result<File> {
    File::create_new(path)
}
