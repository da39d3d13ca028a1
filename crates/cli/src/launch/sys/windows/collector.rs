//! Unpacks the collector into the user's own folder for such things, and leads a program to it.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

use crate::launch::libraries::{BUILD, COLLECTOR, write_all};
use crate::launch::variable::{ITT_HOOK, NVTX_HOOK, Variable};

pub fn unpack_collector() -> Result<Option<PathBuf>> {
    // It is built only for x86-64.
    if !cfg!(target_arch = "x86_64") {
        return Ok(None);
    }
    let cache = env::var_os("LOCALAPPDATA").map_or_else(env::temp_dir, PathBuf::from);
    let folder = cache.join("rangemark").join(BUILD);
    fs::create_dir_all(&folder)
        .and_then(|()| write_all(&folder))
        .with_context(|| format!("the collector cannot go to {}", folder.display()))?;
    Ok(Some(folder.join(COLLECTOR)))
}

pub fn collector_variables(collector: &Path) -> Vec<Variable> {
    // ITT reads its variable in the ANSI code page, which may lack the letters of the user's name.
    let folder = collector.parent().filter(|folder| !folder.as_os_str().is_ascii());
    let plain = folder.and_then(short_path).map_or(collector.into(), |folder| folder.join(COLLECTOR));
    [ITT_HOOK, NVTX_HOOK].into_iter().filter_map(|hook| Variable::hook(hook, &plain)).collect()
}

/// The path with the names of MS-DOS, which are ASCII. A volume may have none, and then it is unchanged.
fn short_path(path: &Path) -> Option<PathBuf> {
    let long: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut short = [0; 1024];
    // SAFETY: the path ends with a zero, and the call writes at most the array's length.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), short.len() as u32) };
    if length == 0 { None } else { Some(OsString::from_wide(short.get(..length as usize)?).into()) }
}
