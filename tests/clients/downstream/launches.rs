//! Launches kernels through the driver's C interface, and waits for none of them.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;

unsafe extern "C" {
    fn cuInit(flags: u32) -> u32;
    fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char) -> u32;
    fn cuLaunchKernelEx(config: &[u64; 7], function: Handle, arguments: &&u64, extra: Handle) -> u32;
}

#[rangemark::traced]
fn main() {
    let mut function = null_mut();
    // SAFETY: this runs on the stand-in, which needs no module, and takes a configuration of zeros.
    unsafe {
        assert_eq!(cuInit(0), 0);
        cuModuleGetFunction(&mut function, null_mut(), c"_Z5scaleILi4EEvm".as_ptr());
        for _ in 0..10 {
            let _step = rangemark::range("step");
            assert_eq!(cuLaunchKernelEx(&[0; 7], function, &&1000, null_mut()), 0);
        }
    }
}
