//! Times a kernel and its copies on an Intel GPU.
//!
//! ```text
//! RANGEMARK=l0,summary ZE_ENABLE_TRACING_LAYER=1 cargo run --example level_zero -- kernels.spv
//! ```
//!
//! `kernels.spv` is SPIR-V with a kernel `blur(ulong rounds, ulong unused)`; `ocloc compile -spv_only` makes it
//! from OpenCL C.

#![allow(unsafe_code)]

use std::error::Error;
use std::ptr::null_mut;

use level_zero_sys::*;
use rangemark::level_zero::list_range;
use rangemark::range;

const BYTES: usize = 1 << 16;

/// Calls a Level Zero function, and returns from `main` if it fails.
macro_rules! call {
    ($ze:ident.$function:ident($($argument:expr),*)) => {
        // SAFETY: each handle is alive and used by this thread alone, and each pointer is to a live value.
        match unsafe { $ze.$function($($argument),*) } {
            ZE_RESULT_SUCCESS => {}
            result => return Err(format!("{} failed with {result}", stringify!($function)).into()),
        }
    };
}

fn main() -> Result<(), Box<dyn Error>> {
    let code = std::fs::read(std::env::args_os().nth(1).ok_or("usage: level_zero KERNELS.spv")?)?;
    let ze = Loader::open()?;
    call!(ze.zeInit(0));

    // The tracer attaches at the first annotation after `zeInit`, so make one before anything else.
    let set_up = range("set up");
    let (mut driver, mut device, mut context, mut module, mut kernel, mut queue, mut list) =
        Default::default();
    call!(ze.zeDriverGet(&mut 1, &mut driver));
    call!(ze.zeDeviceGet(driver, &mut 1, &mut device));
    call!(ze.zeContextCreate(driver, &Default::default(), &mut context));
    call!(ze.zeCommandQueueCreate(context, device, &Default::default(), &mut queue));
    call!(ze.zeCommandListCreate(context, device, &Default::default(), &mut list));

    let source =
        ze_module_desc_t { inputSize: code.len(), pInputModule: code.as_ptr(), ..Default::default() };
    call!(ze.zeModuleCreate(context, device, &source, &mut module, null_mut()));
    let name = ze_kernel_desc_t { pKernelName: c"blur".as_ptr(), ..Default::default() };
    call!(ze.zeKernelCreate(module, &name, &mut kernel));
    call!(ze.zeKernelSetGroupSize(kernel, 64, 1, 1));
    call!(ze.zeKernelSetArgumentValue(kernel, 0, 8, std::ptr::from_ref(&12_000_u64).cast()));
    call!(ze.zeKernelSetArgumentValue(kernel, 1, 8, std::ptr::from_ref(&0_u64).cast()));

    let (mut on_host, mut on_device) = (null_mut(), null_mut());
    call!(ze.zeMemAllocHost(context, &Default::default(), BYTES, 64, &mut on_host));
    call!(ze.zeMemAllocDevice(context, &Default::default(), BYTES, 64, device, &mut on_device));

    let no_event = ze_event_handle_t::default();
    call!(ze.zeCommandListAppendMemoryCopy(list, on_device, on_host, BYTES, no_event, 0, null_mut()));
    {
        // SAFETY: the list is open, and only this thread uses it.
        let _passes = unsafe { list_range(list.0, "two passes") };
        let groups = ze_group_count_t { groupCountX: 256, groupCountY: 1, groupCountZ: 1 };
        for _ in 0..2 {
            call!(ze.zeCommandListAppendBarrier(list, no_event, 0, null_mut()));
            call!(ze.zeCommandListAppendLaunchKernel(list, kernel, &groups, no_event, 0, null_mut()));
        }
    }
    call!(ze.zeCommandListAppendBarrier(list, no_event, 0, null_mut()));
    call!(ze.zeCommandListAppendMemoryCopy(list, on_host, on_device, BYTES, no_event, 0, null_mut()));
    call!(ze.zeCommandListClose(list));
    drop(set_up);

    for index in 0..3 {
        let _frame = range!("frame", index = index);
        call!(ze.zeCommandQueueExecuteCommandLists(queue, 1, &mut list, Default::default()));
        call!(ze.zeCommandQueueSynchronize(queue, u64::MAX));
    }

    call!(ze.zeCommandListDestroy(list));
    call!(ze.zeCommandQueueDestroy(queue));
    call!(ze.zeKernelDestroy(kernel));
    call!(ze.zeModuleDestroy(module));
    call!(ze.zeMemFree(context, on_host));
    call!(ze.zeMemFree(context, on_device));
    call!(ze.zeContextDestroy(context));
    Ok(())
}
