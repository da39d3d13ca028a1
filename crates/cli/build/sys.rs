//! What the command carries on the system that it is built for, and how libraries are named there.

use crate::process::variable;

#[derive(Clone, Copy, PartialEq)]
pub enum System {
    Linux,
    Windows,
    MacOs,
}

impl System {
    pub fn of_target() -> Self {
        match variable("CARGO_CFG_TARGET_OS").as_str() {
            "linux" => Self::Linux,
            "windows" => Self::Windows,
            "macos" => Self::MacOs,
            other => panic!("the command is for Linux, Windows and macOS, and not for {other}"),
        }
    }

    /// Each is a dependency whose build script gives its folder as the metadata `source`. The collector is first.
    pub fn libraries(self) -> &'static [&'static str] {
        match self {
            Self::Linux => &["rangemark-collector", "rangemark-hip-tool", "rangemark-c"],
            Self::Windows if variable("CARGO_CFG_TARGET_ARCH") == "x86_64" => &["rangemark-collector"],
            _ => &[],
        }
    }

    pub fn library_file(self, package: &str) -> String {
        let name = package.replace('-', "_");
        match self {
            Self::Linux => format!("lib{name}.so"),
            Self::Windows => format!("{name}.dll"),
            Self::MacOs => format!("lib{name}.dylib"),
        }
    }

    /// What the linker is told for that library.
    pub fn link_argument(self, package: &str) -> Option<String> {
        match self {
            // The soname makes one instance of the library, whether it is asked for by path or by name.
            Self::Linux => Some(format!("-Wl,-soname,{}", self.library_file(package))),
            Self::Windows => None,
            // The only library is the Python module, whose functions come from the interpreter.
            Self::MacOs => Some("-Wl,-undefined,dynamic_lookup".into()),
        }
    }

    pub fn python_module(self) -> &'static str {
        if self == Self::Windows { "_native.pyd" } else { "_native.abi3.so" }
    }
}
