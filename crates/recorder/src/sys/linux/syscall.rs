//! Calling the kernel without the C library's wrappers.

/// Makes a system call. Each argument is widened to a full register. It gives -1 and sets `errno` on failure.
macro_rules! syscall {
    ($number:ident $(, $argument:expr)*) => {
        libc::syscall(libc::$number $(, $argument as std::ffi::c_long)*)
    };
}
pub(super) use syscall;
