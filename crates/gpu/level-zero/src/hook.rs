//! Which calls the tracer acts on, beyond recording them. Each of these takes a handle as its first argument.

use crate::describe::AppendKind;

/// Every function that loader 1.33 can trace, one on each line. Older loaders have some of them.
pub(crate) const CALL_NAMES: &str = include_str!("calls.txt");

/// A `signal_position` says where among the arguments the event is that a command signals.
#[derive(Clone, Copy)]
pub(crate) enum Hook {
    AppendTimed {
        kind: AppendKind,
        signal_position: usize,
    },
    AppendUntimed {
        signal_position: usize,
    },
    AppendReset,
    Execute,
    ExecuteOnList {
        signal_position: usize,
    },
    /// A query that succeeds counts as a wait, here and for a fence.
    WaitForEvent,
    WaitForFence,
    WaitForQueue,
    WaitForList,
    WaitForDevice,
    GetExtension,
    GetDevices,
    GetTiles,
    DestroyContext,
    CreateQueue,
    DestroyQueue,
    DestroyFence,
    CreateList,
    CreateImmediateList,
    CloneList,
    CloseList,
    ResetList,
    DestroyList,
    BeginCapture,
    CreatePool,
    GetPoolFlags,
    DestroyPool,
    CreateEvent,
    CreateCounterBasedEvent,
    ResetEvent,
    DestroyEvent,
    CreateKernel,
    SetGroupSize,
    DestroyKernel,
    CreateImage,
    DestroyImage,
}

const fn timed(kind: AppendKind, signal_position: usize) -> Hook {
    Hook::AppendTimed { kind, signal_position }
}

static HOOKS: &[(&str, Hook)] = &[
    ("zeCommandListAppendLaunchKernel", timed(AppendKind::Launch, 3)),
    ("zeCommandListAppendLaunchCooperativeKernel", timed(AppendKind::Launch, 3)),
    ("zeCommandListAppendLaunchKernelWithParameters", timed(AppendKind::Launch, 4)),
    ("zeCommandListAppendLaunchKernelWithArguments", timed(AppendKind::LaunchWithArguments, 6)),
    ("zeCommandListAppendLaunchKernelIndirect", timed(AppendKind::LaunchIndirect, 3)),
    ("zeCommandListAppendLaunchMultipleKernelsIndirect", timed(AppendKind::Other, 5)),
    ("zeCommandListAppendGraphExt", timed(AppendKind::Other, 3)),
    ("zeCommandListAppendBarrier", timed(AppendKind::Other, 1)),
    ("zeCommandListAppendMemoryRangesBarrier", timed(AppendKind::Other, 4)),
    ("zeCommandListAppendMemoryCopy", timed(AppendKind::Copy, 4)),
    ("zeCommandListAppendMemoryCopyWithParameters", timed(AppendKind::Copy, 5)),
    ("zeCommandListAppendMemoryCopyFromContext", timed(AppendKind::CopyFromContext, 5)),
    ("zeCommandListAppendMemoryCopyRegion", timed(AppendKind::CopyRegion, 9)),
    ("zeCommandListAppendMemoryFill", timed(AppendKind::Fill, 5)),
    ("zeCommandListAppendMemoryFillWithParameters", timed(AppendKind::Fill, 6)),
    ("zeCommandListAppendImageCopy", timed(AppendKind::Image, 3)),
    ("zeCommandListAppendImageCopyRegion", timed(AppendKind::ImageRegion, 5)),
    ("zeCommandListAppendImageCopyToMemory", timed(AppendKind::ImageToMemory, 4)),
    ("zeCommandListAppendImageCopyToMemoryExt", timed(AppendKind::ImageToMemory, 6)),
    ("zeCommandListAppendImageCopyFromMemory", timed(AppendKind::MemoryToImage, 4)),
    ("zeCommandListAppendImageCopyFromMemoryExt", timed(AppendKind::MemoryToImage, 6)),
    ("zeCommandListAppendSignalEvent", Hook::AppendUntimed { signal_position: 1 }),
    ("zeCommandListAppendSignalEventWithParameters", Hook::AppendUntimed { signal_position: 2 }),
    ("zeCommandListAppendWriteGlobalTimestamp", Hook::AppendUntimed { signal_position: 2 }),
    ("zeCommandListAppendQueryKernelTimestamps", Hook::AppendUntimed { signal_position: 5 }),
    ("zeCommandListAppendHostFunction", Hook::AppendUntimed { signal_position: 4 }),
    ("zeCommandListAppendSignalExternalSemaphoreExt", Hook::AppendUntimed { signal_position: 4 }),
    ("zeCommandListAppendWaitExternalSemaphoreExt", Hook::AppendUntimed { signal_position: 4 }),
    ("zeCommandListAppendEventReset", Hook::AppendReset),
    ("zeCommandQueueExecuteCommandLists", Hook::Execute),
    ("zeCommandListImmediateAppendCommandListsExp", Hook::ExecuteOnList { signal_position: 3 }),
    ("zeCommandListImmediateAppendCommandListsWithParameters", Hook::ExecuteOnList { signal_position: 4 }),
    ("zeEventHostSynchronize", Hook::WaitForEvent),
    ("zeEventQueryStatus", Hook::WaitForEvent),
    ("zeEventQueryKernelTimestamp", Hook::WaitForEvent),
    ("zeFenceHostSynchronize", Hook::WaitForFence),
    ("zeFenceQueryStatus", Hook::WaitForFence),
    ("zeCommandQueueSynchronize", Hook::WaitForQueue),
    ("zeCommandListHostSynchronize", Hook::WaitForList),
    ("zeDeviceSynchronize", Hook::WaitForDevice),
    ("zeDriverGetExtensionFunctionAddress", Hook::GetExtension),
    ("zeDeviceGet", Hook::GetDevices),
    ("zeDeviceGetSubDevices", Hook::GetTiles),
    ("zeContextDestroy", Hook::DestroyContext),
    ("zeCommandQueueCreate", Hook::CreateQueue),
    ("zeCommandQueueDestroy", Hook::DestroyQueue),
    ("zeFenceDestroy", Hook::DestroyFence),
    ("zeCommandListCreate", Hook::CreateList),
    ("zeCommandListCreateImmediate", Hook::CreateImmediateList),
    ("zeCommandListCreateCloneExp", Hook::CloneList),
    ("zeCommandListClose", Hook::CloseList),
    ("zeCommandListReset", Hook::ResetList),
    ("zeCommandListDestroy", Hook::DestroyList),
    ("zeCommandListBeginGraphCaptureExt", Hook::BeginCapture),
    ("zeCommandListBeginCaptureIntoGraphExt", Hook::BeginCapture),
    ("zeEventPoolCreate", Hook::CreatePool),
    ("zeEventPoolGetFlags", Hook::GetPoolFlags),
    ("zeEventPoolDestroy", Hook::DestroyPool),
    ("zeEventCreate", Hook::CreateEvent),
    ("zeEventCounterBasedCreate", Hook::CreateCounterBasedEvent),
    ("zeEventHostReset", Hook::ResetEvent),
    ("zeEventDestroy", Hook::DestroyEvent),
    ("zeEventCounterBasedCloseIpcHandle", Hook::DestroyEvent),
    ("zeKernelCreate", Hook::CreateKernel),
    ("zeKernelSetGroupSize", Hook::SetGroupSize),
    ("zeKernelDestroy", Hook::DestroyKernel),
    ("zeImageCreate", Hook::CreateImage),
    ("zeImageDestroy", Hook::DestroyImage),
];

impl Hook {
    pub fn of(call: &str) -> Option<Self> {
        let (_, hook) = HOOKS.iter().find(|(name, _)| *name == call)?;
        Some(*hook)
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;
    use std::process::Command;

    use super::*;
    use crate::params::*;

    #[test]
    fn every_name_is_a_call_that_the_loader_has() {
        for (name, _) in HOOKS {
            assert!(CALL_NAMES.lines().any(|call| call == *name), "{name}");
        }
    }

    #[test]
    fn every_append_that_can_signal_an_event_has_a_hook() {
        let signal_nothing = ["MemAdvise", "MemoryPrefetch", "WaitOnEvents", "WaitOnEventsWithParameters"];
        let unhooked = CALL_NAMES.lines().filter(|call| Hook::of(call).is_none());
        let commands: Vec<_> = unhooked.filter_map(|call| call.strip_prefix("zeCommandListAppend")).collect();
        assert_eq!(commands, signal_nothing);
    }

    /// The position of each field of a view, and a piece of that argument's declaration.
    macro_rules! fields {
        ($view:ty: $($field:ident $text:literal),*) => {
            vec![$((offset_of!($view, $field) / size_of::<usize>(), $text)),*]
        };
    }

    fn read_for_append(kind: AppendKind) -> Vec<(usize, &'static str)> {
        match kind {
            AppendKind::Launch => fields!(LaunchParams: kernel "hkernel", group_count "ze_group_count_t*"),
            AppendKind::LaunchWithArguments => {
                fields!(LaunchWithArgumentsParams: kernel "hkernel", group_count "_t groupcounts", group_size "_t groupsizes")
            }
            AppendKind::LaunchIndirect => vec![(1, "hkernel")],
            AppendKind::Copy => fields!(CopyParams: to "dstptr", from "srcptr", bytes "_t size"),
            AppendKind::CopyFromContext => {
                fields!(CopyFromContextParams: to "dstptr", from_context "context", from "srcptr", bytes "_t size")
            }
            AppendKind::CopyRegion => {
                fields!(CopyRegionParams: to "dstptr", region "ze_copy_region_t*", from "srcptr")
            }
            AppendKind::Fill => fields!(FillParams: to "* ptr", bytes "_t size"),
            AppendKind::Image => vec![(1, "hdstimage")],
            AppendKind::ImageRegion => fields!(ImageRegionParams: to "hdstimage", region "image_region_t*"),
            AppendKind::ImageToMemory => {
                fields!(ImageToMemoryParams: to "dstptr", from "hsrcimage", region "image_region_t*")
            }
            AppendKind::MemoryToImage => {
                fields!(MemoryToImageParams: to "hdstimage", from "srcptr", region "image_region_t*")
            }
            AppendKind::Other => vec![],
        }
    }

    /// The arguments that a hook reads.
    fn read_for(hook: Hook) -> Vec<(usize, &'static str)> {
        let append = |signal| vec![(0, "ze_command_list_handle_t "), (signal, "ze_event_handle_t ")];
        let execute = fields!(ExecuteParams: count "uint32_t num", lists "list_handle_t* ");
        match hook {
            Hook::AppendTimed { kind, signal_position } => {
                [append(signal_position), read_for_append(kind)].concat()
            }
            Hook::AppendUntimed { signal_position } => append(signal_position),
            Hook::AppendReset => append(1),
            Hook::Execute => [execute, vec![(3, "ze_fence_handle_t ")]].concat(),
            Hook::ExecuteOnList { signal_position } => [execute, append(signal_position)].concat(),
            Hook::GetExtension => fields!(GetExtensionParams: name "char* name", function "void** "),
            Hook::GetDevices | Hook::GetTiles => {
                fields!(GetDevicesParams: count "uint32_t* ", devices "device_handle_t* ")
            }
            Hook::CreateQueue
            | Hook::CreateList
            | Hook::CreateImmediateList
            | Hook::CreateImage
            | Hook::CreateCounterBasedEvent => {
                fields!(CreateOnDeviceParams<(), ()>: context "hcontext", device "hdevice", desc "desc_t* ", created "handle_t* ")
            }
            Hook::CreateEvent | Hook::CreateKernel => {
                fields!(CreateInParams<(), ()>: desc "desc_t* ", created "handle_t* ")
            }
            Hook::CreatePool => vec![(1, "pool_desc_t* "), (4, "pool_handle_t* ")],
            Hook::SetGroupSize => fields!(GroupSizeParams: kernel "hkernel", axes "uint32_t groupsizex"),
            _ => vec![],
        }
    }

    /// `CPATH` can name newer headers than the installed ones; then the newer calls are checked too.
    #[test]
    fn positions_match_the_header() {
        let header =
            Command::new("cc").args("-E -P -include level_zero/ze_api.h -x c /dev/null".split(' ')).output();
        let header = String::from_utf8(header.unwrap().stdout).unwrap().to_lowercase();
        let mut checked = 0;
        for &(call, hook) in HOOKS {
            let Some((_, rest)) = header.split_once(&format!("{}(", call.to_lowercase())) else { continue };
            let arguments: Vec<_> = rest.split(')').next().unwrap().split(',').map(str::trim).collect();
            assert!(arguments[0].contains("_handle_t "), "{call} starts with {}", arguments[0]);
            for (position, text) in read_for(hook) {
                assert!(arguments[position].contains(text), "{call}: {position} is {}", arguments[position]);
            }
            checked += 1;
        }
        assert!(checked >= 45, "this test needs libze-dev; {checked} calls were found");
    }
}
