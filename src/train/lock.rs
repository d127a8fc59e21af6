//! Exclusion between threads and processes, by the system's lock on an empty file.
//!
//! The system frees the lock when its process dies, so a file that is left over holds nothing back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// Held until it is dropped.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Takes the lock with `lock`, which may wait or fail. A platform or a file system that has no
    /// locks, such as WASI, excludes nobody.
    pub(super) fn take(path: PathBuf, lock: impl Fn(&File) -> io::Result<()>) -> io::Result<Self> {
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(&path);
            // Another user's leftover can be locked through a handle that only reads.
            let file = file.or_else(|error| match error.kind() {
                io::ErrorKind::PermissionDenied => File::open(&path).or(Err(error)),
                _ => Err(error),
            })?;
            if let Err(error) = lock(&file)
                && error.kind() != io::ErrorKind::Unsupported
            {
                return Err(error);
            }
            // The last holder may have removed the file after we opened it.
            if is_at(&file, &path)? {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let held = file.metadata()?;
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        named => named.map(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())),
    }
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> io::Result<bool> {
    Ok(true)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Only on Unix can a waiter tell that its file is gone, so elsewhere the file stays.
        if cfg!(unix) {
            _ = fs::remove_file(&self.path);
        }
    }
}
