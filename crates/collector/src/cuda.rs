//! The way into CUDA: as NVIDIA's driver starts, it calls this function of the library that `CUDA_INJECTION64_PATH`
//! names. A program that never calls `cuInit` never gets here.

use std::ffi::c_int;

use rangemark_recorder as recorder;

use crate::session;

/// Always reports success: a tracer that fails only records less.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    recorder::guard(|| {
        if session::start() {
            rangemark_cuda::attach();
        }
    });
    1
}
