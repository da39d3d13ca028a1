//! Leading AMD's runtime to the HIP tool.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::environment::Variable::{self, Set};
use super::warn;

const TOOL: &str = "librangemark_hip_tool.so";
/// Tells the runtime which SDK to load.
const SDK_VARIABLE: &str = "ROCPROFILER_REGISTER_LIBRARY";

/// What to say when [`find_sdk`] finds nothing.
pub const NO_SDK: &str = "no librocprofiler-sdk.so.1 (ROCm 7) in LD_LIBRARY_PATH, $ROCM_PATH/lib, /opt/rocm/lib or the \
                          system's folders, so HIP is not traced; ROCPROFILER_REGISTER_LIBRARY can name it";

/// The file of rocprofiler-sdk.
pub fn find_sdk() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os(SDK_VARIABLE).filter(|path| !path.is_empty()) {
        return Some(chosen.into());
    }
    let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let roots = ["ROCM_PATH", "ROCM_HOME"].into_iter().filter_map(env::var_os).chain(["/opt/rocm".into()]);
    let system =
        [&format!("/usr/lib/{}-linux-gnu", env::consts::ARCH), "/usr/lib64", "/usr/lib"].map(PathBuf::from);
    env::split_paths(&library_path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .chain(roots.map(|root| Path::new(&root).join("lib")))
        .chain(system)
        .flat_map(|folder| ["librocprofiler-sdk.so.1", "librocprofiler-sdk.so"].map(|name| folder.join(name)))
        .find(|path| path.is_file())
        .and_then(|path| std::path::absolute(path).ok())
}

/// Nothing unless there is an SDK: the runtime aborts if it is given a tool and cannot load one.
pub(super) fn variables(libraries: &Path) -> Vec<Variable> {
    let Some(sdk) = find_sdk() else {
        warn(NO_SDK);
        return Vec::new();
    };
    let mut tools = libraries.join(TOOL).into_os_string();
    if let Some(theirs) = env::var_os("ROCP_TOOL_LIBRARIES").filter(|list| !list.is_empty()) {
        // Some versions of the SDK drop what follows the last colon.
        tools.extend([OsStr::new(":"), &theirs, OsStr::new(":")]);
    }
    vec![Set(SDK_VARIABLE, sdk.into()), Set("ROCP_TOOL_LIBRARIES", tools)]
}
