//! Replacing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Writes `path.partial`, makes it durable, and renames it. The name is fixed, so that killed runs
/// leave one such file and not one each.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.file_name().is_none() || path.is_dir() {
        return Err(io::Error::new(io::ErrorKind::IsADirectory, "is a directory, expected a file"));
    }
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut partial = path.as_os_str().to_os_string();
    partial.push(".partial");

    // If a leftover cannot be removed, `create_new` says so.
    _ = fs::remove_file(&partial);
    let written = write_durably(File::create_new(&partial)?, bytes).and_then(|()| fs::rename(&partial, path));
    if written.is_err() {
        _ = fs::remove_file(&partial);
    }
    written?;
    // Not every system can sync a directory. Without it a power cut may bring back the old file.
    _ = File::open(directory).and_then(|directory| directory.sync_all());
    Ok(())
}

fn write_durably(mut file: File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.sync_all()
}
