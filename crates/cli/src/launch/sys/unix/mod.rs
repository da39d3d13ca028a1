//! Running a program on Linux and macOS.
//!
//! Each module uses only those before it: `linux`, `posix`, `supervise`, `guests`, `shell`.

mod guests;
#[cfg(all(target_os = "linux", not(rangemark_posix)))]
mod linux;
#[cfg(any(target_os = "macos", rangemark_posix))]
mod posix;
mod shell;
pub mod supervise;

pub use guests::GuestFile;
pub use shell::add_shell_line;
