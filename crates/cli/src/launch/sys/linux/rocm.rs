//! Leading AMD's runtime to the HIP tool.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::launch::options::warn;
use crate::launch::variable::Variable::{self, Set};
use crate::launch::variable::inherited;

const TOOL: &str = "librangemark_hip_tool.so";
/// Tells the runtime which SDK to load.
const SDK_VARIABLE: &str = "ROCPROFILER_REGISTER_LIBRARY";

/// What to say when [`find_sdk`] finds nothing.
pub const NO_SDK: &str = "no librocprofiler-sdk.so.1 (ROCm 7) in LD_LIBRARY_PATH, $ROCM_PATH/lib, /opt/rocm/lib or the \
                          system's folders, so HIP is not traced; ROCPROFILER_REGISTER_LIBRARY can name it";

/// The file of rocprofiler-sdk.
pub fn find_sdk() -> Option<PathBuf> {
    if let Some(chosen) = inherited(SDK_VARIABLE) {
        return Some(chosen.into());
    }
    for folder in sdk_folders() {
        for name in ["librocprofiler-sdk.so.1", "librocprofiler-sdk.so"] {
            if folder.join(name).is_file() {
                return std::path::absolute(folder.join(name)).ok();
            }
        }
    }
    None
}

fn sdk_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()).collect();
    folders.retain(|folder| !folder.as_os_str().is_empty());
    for variable in ["ROCM_PATH", "ROCM_HOME"] {
        if let Some(root) = env::var_os(variable) {
            folders.push(Path::new(&root).join("lib"));
        }
    }
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    folders.extend(["/opt/rocm/lib", &multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from));
    folders
}

/// Nothing unless there is an SDK: the runtime aborts if it is given a tool and cannot load one.
pub(super) fn variables(collector: &Path) -> Vec<Variable> {
    let Some(sdk) = find_sdk() else {
        warn(NO_SDK);
        return Vec::new();
    };
    let mut tools = collector.with_file_name(TOOL).into_os_string();
    if let Some(theirs) = inherited("ROCP_TOOL_LIBRARIES") {
        // Some versions of the SDK drop what follows the last colon.
        tools.extend([OsStr::new(":"), &theirs, OsStr::new(":")]);
    }
    vec![Set(SDK_VARIABLE, sdk.into()), Set("ROCP_TOOL_LIBRARIES", tools)]
}
