//! What a launch asks of the operating system. `linux` and `unix` say what each item must do.
//!
//! | | Linux | macOS | Windows |
//! | --- | --- | --- | --- |
//! | running the program; a file for guests | `unix` | `unix` | `windows` |
//! | the collector | `linux` | `macos` | `windows` |
//! | sampling and GPUs | `linux` | `elsewhere` | `elsewhere` |
//!
//! Each module uses only those before it: `unix`, `linux`, `elsewhere`, `macos`, `windows`.

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
