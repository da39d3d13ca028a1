//! Ranges on Level Zero lists, for the test driver. With `late`, the lists are older than the first annotation.
//! With `early`, there are annotations before `zeInit`; with `idle`, there is no `zeInit`.

#![allow(unsafe_code, clippy::multiple_unsafe_ops_per_block)]

use std::ptr::null_mut;

use level_zero_sys::*;
use rangemark::level_zero::list_range;

#[global_allocator]
static HEAP: rangemark::Allocator = rangemark::Allocator::new(std::alloc::System);

fn main() {
    let mode = std::env::args().nth(1).unwrap_or_default();
    let mark_if = |wanted: bool| wanted.then(|| rangemark::mark("mark"));
    mark_if(mode == "early" || mode == "idle");
    let ze = Loader::open().unwrap();
    mark_if(mode == "early" || mode == "idle");
    let ok = |result| assert_eq!(result, ZE_RESULT_SUCCESS);
    // SAFETY: each handle is alive and used by this thread alone, and each pointer is to a live value.
    unsafe {
        if mode == "idle" || ze.zeInit(0) != ZE_RESULT_SUCCESS {
            return drop(list_range(null_mut(), "no device"));
        }
        mark_if(mode != "late");
        let (mut driver, mut device, mut context, mut module, mut kernel, mut now, mut later, mut queue) =
            Default::default();
        ok(ze.zeDriverGet(&mut 1, &mut driver));
        ok(ze.zeDeviceGet(driver, &mut 1, &mut device));
        ok(ze.zeContextCreate(driver, &Default::default(), &mut context));
        ok(ze.zeModuleCreate(context, device, &Default::default(), &mut module, null_mut()));
        let name = ze_kernel_desc_t { pKernelName: c"work".as_ptr(), ..Default::default() };
        ok(ze.zeKernelCreate(module, &name, &mut kernel));
        let synchronous = ze_command_queue_desc_t { mode: 1, ..Default::default() };
        ok(ze.zeCommandListCreateImmediate(context, device, &synchronous, &mut now));
        ok(ze.zeCommandListCreate(context, device, &Default::default(), &mut later));
        ok(ze.zeCommandQueueCreate(context, device, &Default::default(), &mut queue));
        let launch = |list, ticks: u64| {
            ok(ze.zeKernelSetArgumentValue(kernel, 0, 8, (&raw const ticks).cast()));
            let groups = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
            ok(ze.zeCommandListAppendLaunchKernel(list, kernel, &groups, Default::default(), 0, null_mut()));
        };

        let outer = list_range(now.0, "outer");
        launch(now, 1200);
        let inner = list_range(now.0, "inner");
        launch(now, 2400);
        drop((inner, outer));

        launch(later, 36_000);
        let until_close = list_range(later.0, "until close");
        launch(later, 4800);
        ok(ze.zeCommandListClose(later));
        ok(ze.zeCommandQueueExecuteCommandLists(queue, 1, &mut later, Default::default()));
        ok(ze.zeCommandQueueSynchronize(queue, u64::MAX));
        ok(ze.zeCommandListDestroy(later));
        drop(until_close);
    }
}
