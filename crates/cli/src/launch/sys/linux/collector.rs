//! Unpacks the shared libraries that the command carries, and leads a program to them.
//!
//! They go into the user's cache, which a cluster shares between its nodes as part of the home folder.
//! Whoever can replace them can run code as this user, so every folder above them is checked.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Mode, StatVfsMountFlags, statvfs};
use rustix::process::{getegid, geteuid};

use crate::launch::libraries::{BUILD, COLLECTOR, write_all};
use crate::launch::options::warn;
use crate::launch::variable::Variable::{self, Prepend};
use crate::launch::variable::{ITT_HOOK, NVTX_HOOK};

const ROCTX_FRONT: &str = "librangemark_roctx.so";
const ROCTX_NAMES: [&str; 5] = [
    "libroctx64.so",
    "libroctx64.so.4",
    "librocprofiler-sdk-roctx.so",
    "librocprofiler-sdk-roctx.so.0",
    "librocprofiler-sdk-roctx.so.1",
];

/// The collector's path, if the system has one. The other libraries lie beside it, and libroctx's names as links.
pub fn unpack_collector() -> Result<Option<PathBuf>> {
    Ok(Some(unpack()?.join(COLLECTOR)))
}

/// What leads a program to the collector, whichever interface it uses.
pub fn collector_variables(collector: &Path) -> Vec<Variable> {
    let mut variables = vec![
        Prepend("LD_PRELOAD", collector.into()),
        Prepend("LD_LIBRARY_PATH", collector.parent().unwrap_or(collector).into()),
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        Prepend("ASAN_OPTIONS", "verify_asan_link_order=0".into()),
    ];
    variables.extend(Variable::hook(ITT_HOOK, collector));
    variables.extend(Variable::hook(NVTX_HOOK, collector));
    variables
}

fn unpack() -> Result<PathBuf> {
    let refusal = match unpack_in_cache() {
        Ok(folder) => return Ok(folder),
        Err(error) => format!("{error:#}"),
    };
    let private = env::temp_dir().join(format!("rangemark-{}", geteuid().as_raw()));
    let folder = unpack_under(&private).with_context(|| {
        format!("set XDG_CACHE_HOME to a folder of your own; the collector has nowhere to go: {refusal}")
    })?;
    warn(format_args!(
        "{refusal}; the collector is in {}, which other hosts may not see (XDG_CACHE_HOME moves it)",
        folder.display()
    ));
    Ok(folder)
}

fn unpack_in_cache() -> Result<PathBuf> {
    for (variable, below) in [("XDG_CACHE_HOME", "rangemark"), ("HOME", ".cache/rangemark")] {
        let folder = PathBuf::from(env::var_os(variable).unwrap_or_default());
        if folder.is_absolute() {
            return unpack_under(&folder.join(below));
        }
    }
    bail!("HOME is not set")
}

fn unpack_under(parent: &Path) -> Result<PathBuf> {
    unpack_into(&parent.join(BUILD)).with_context(|| format!("cannot use {}", parent.display()))
}

fn unpack_into(folder: &Path) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let folder = folder.canonicalize()?;
    check(&folder)?;
    write_all(&folder)?;
    for name in ROCTX_NAMES {
        match symlink(ROCTX_FRONT, folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
    }
    Ok(folder)
}

fn check(folder: &Path) -> Result<()> {
    if let Some(&byte) = folder.as_os_str().as_bytes().iter().find(|byte| b" :;$".contains(byte)) {
        bail!("the dynamic loader cannot take a path with {:?} in it", byte as char);
    }
    ensure!(!statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC), "it is mounted noexec");
    for above in folder.ancestors() {
        let shared = others_can_change(&fs::metadata(above)?, above != folder);
        ensure!(!shared, "another user can change {}", above.display());
    }
    Ok(())
}

/// With `sticky_protects`, a folder like /tmp passes: others can add entries, but not replace ours.
fn others_can_change(folder: &Metadata, sticky_protects: bool) -> bool {
    // In a user namespace, what the real root owns shows as owned by the overflow id.
    const OVERFLOW_ID: u32 = 65534;
    let user = geteuid().as_raw();
    let is_unmapped_root = folder.uid() == OVERFLOW_ID && in_user_namespace();
    if folder.uid() != user && folder.uid() != 0 && !is_unmapped_root {
        return true;
    }
    let mode = Mode::from_raw_mode(folder.mode());
    if sticky_protects && mode.contains(Mode::SVTX) {
        return false;
    }
    let is_private_group = folder.gid() == user && folder.gid() == getegid().as_raw();
    mode.contains(Mode::WOTH) || (mode.contains(Mode::WGRP) && !is_private_group)
}

fn in_user_namespace() -> bool {
    fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| !map.contains("4294967295"))
}
