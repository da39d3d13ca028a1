//! Which of a machine's copies of CUPTI to use.
//!
//! One that the program has loaded is the only choice, since two in a process would fight. Otherwise the nearer a copy
//! is to the program's own CUDA, the better: the program may yet load that one, and the loader would give it ours.

use std::ffi::CStr;

use rangemark_recorder::bytes::after_last;
use rangemark_recorder::env;
use rangemark_recorder::text::Lossy;

use crate::cupti::Cupti;
use crate::driver::Driver;
use crate::library::{Library, PathText, Reason, find_loaded, reason};

/// Below the folder of the CUDA runtime: in one folder with it, in the wheels of CUDA 12, and in older toolkits.
const BESIDE_RUNTIME: &[&str] = &["", "../../cuda_cupti/lib/", "../../../extras/CUPTI/lib64/"];
const IN_SITE_PACKAGES: &[&str] = &["/nvidia/cu13/lib/", "/nvidia/cuda_cupti/lib/"];
const IN_TOOLKIT: &[&str] = &["/lib64/", "/extras/CUPTI/lib64/", "/lib/"];
const SITE_PACKAGES: &[u8] = b"-packages/";

/// A CUPTI that is loaded, and fit to use.
pub struct FoundCupti {
    pub(crate) cupti: Cupti,
    pub path: PathText,
    /// 12 or 13.
    pub major: u32,
    /// Why this one, as part of a sentence.
    pub why: &'static str,
}

/// `site_packages` stands for the Python environment of a program that is not this one.
pub fn find_cupti(driver: &Driver, site_packages: Option<&[u8]>) -> Result<FoundCupti, Reason> {
    if let Some(path) = find_loaded(|path| file_name(path).starts_with(b"libcupti")) {
        return load(path.as_bytes(), "the program has loaded it");
    }
    if let Some(path @ [_, ..]) = env(c"RANGEMARK_CUPTI") {
        return load(path, "RANGEMARK_CUPTI names it");
    }

    let mut search = Search { max_major: driver.version() / 1000, found: None, refusal: None };
    if let Some(runtime) = find_loaded(|path| file_name(path).starts_with(b"libcudart")) {
        let path = runtime.as_bytes();
        let folder = &path[..path.len() - file_name(path).len()];
        search.look_in(folder, BESIDE_RUNTIME, "it lies beside the program's CUDA runtime");
    }
    let module = find_loaded(|path| site_packages_of(path).is_some());
    if let Some(folder) = site_packages.or(module.as_ref().and_then(|path| site_packages_of(path.as_bytes())))
    {
        search.look_in(folder, IN_SITE_PACKAGES, "it is in the Python environment");
    }
    search.look_in_variable(c"CUDA_HOME", "it is in the toolkit that CUDA_HOME names");
    search.look_in_variable(c"CUDA_PATH", "it is in the toolkit that CUDA_PATH names");
    search.look_in_variable(c"CONDA_PREFIX", "it is in the conda environment");
    search.look_in(b"", &[""], "the dynamic loader finds it");
    search.look_in(b"/usr/local/cuda", IN_TOOLKIT, "it is in the default toolkit");
    match (search.found, search.refusal) {
        (Some(found), _) => Ok(found),
        (None, Some(refusal)) => Err(refusal),
        (None, None) => Err(reason(format_args!(
            "found no CUPTI 12 or 13 that suits a driver for CUDA {}; install the CUDA toolkit, or the wheel \
             nvidia-cuda-cupti (nvidia-cuda-cupti-cu12 for 12), or name the library in RANGEMARK_CUPTI",
            search.max_major
        ))),
    }
}

struct Search {
    /// A driver cannot run a newer CUDA than its own.
    max_major: u32,
    found: Option<FoundCupti>,
    /// What was wrong with the first file that would not do.
    refusal: Option<Reason>,
}

impl Search {
    fn look_in_variable(&mut self, variable: &CStr, why: &'static str) {
        if let Some(root @ [_, ..]) = env(variable) {
            self.look_in(root, IN_TOOLKIT, why);
        }
    }

    fn look_in(&mut self, root: &[u8], folders: &[&str], why: &'static str) {
        for major in (12..=self.max_major.min(13)).rev() {
            for folder in folders {
                if self.found.is_some() {
                    return;
                }
                let mut path = PathText::new();
                path.push(root);
                path.print(format_args!("{folder}libcupti.so.{major}"));
                let opened = Library::open(path.as_c_str());
                if opened.is_err() && !exists(&path) {
                    continue;
                }
                match check(opened, &path, why) {
                    Ok(found) => self.found = Some(found),
                    Err(refusal) => _ = self.refusal.get_or_insert(refusal),
                }
            }
        }
    }
}

fn load(file: &[u8], why: &'static str) -> Result<FoundCupti, Reason> {
    let mut path = PathText::new();
    path.push(file);
    check(Library::open(path.as_c_str()), &path, why)
}

fn check(opened: Result<Library, Reason>, path: &PathText, why: &'static str) -> Result<FoundCupti, Reason> {
    let refusal = |error: Reason| {
        reason(format_args!("cannot use {}: {}", Lossy(path.as_bytes()), Lossy(error.as_bytes())))
    };
    let library = opened.map_err(refusal)?;
    let (cupti, major) = Cupti::load(&library).map_err(refusal)?;
    Ok(FoundCupti { cupti, path: library.path(), major, why })
}

fn exists(path: &PathText) -> bool {
    // SAFETY: the path ends with a NUL.
    unsafe { libc::access(path.as_c_str().as_ptr(), libc::F_OK) == 0 }
}

fn file_name(path: &[u8]) -> &[u8] {
    after_last(path, b'/')
}

/// The `site-packages` or `dist-packages` folder that a file lies in.
fn site_packages_of(path: &[u8]) -> Option<&[u8]> {
    let at = path.windows(SITE_PACKAGES.len()).position(|part| part == SITE_PACKAGES)?;
    Some(&path[..at + SITE_PACKAGES.len() - 1])
}
