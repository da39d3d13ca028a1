//! Which calls the tracer acts on, and where their arguments are.

use crate::work::Form;

/// Numbers are positions of arguments.
#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Append { form: Form, signal: usize },
    AppendUntimed { signal: usize },
    AppendReset,
    Execute,
    ExecuteOnList { signal: usize },
    WaitedForEvent,
    Waited(Waited),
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

#[derive(Clone, Copy)]
pub(crate) enum Waited {
    Fence,
    Queue,
    List,
    Device,
}

impl Hook {
    pub fn of(call: &str) -> Option<Self> {
        if let Some(command) = call.strip_prefix("zeCommandListAppend") {
            return Self::of_append(command);
        }
        Some(match call {
            "zeCommandQueueExecuteCommandLists" => Self::Execute,
            "zeCommandListImmediateAppendCommandListsExp" => Self::ExecuteOnList { signal: 3 },
            "zeCommandListImmediateAppendCommandListsWithParameters" => Self::ExecuteOnList { signal: 4 },
            "zeEventHostSynchronize" | "zeEventQueryStatus" | "zeEventQueryKernelTimestamp" => {
                Self::WaitedForEvent
            }
            "zeFenceHostSynchronize" | "zeFenceQueryStatus" => Self::Waited(Waited::Fence),
            "zeCommandQueueSynchronize" => Self::Waited(Waited::Queue),
            "zeCommandListHostSynchronize" => Self::Waited(Waited::List),
            "zeDeviceSynchronize" => Self::Waited(Waited::Device),
            "zeDriverGetExtensionFunctionAddress" => Self::GetExtension,
            "zeDeviceGet" => Self::GetDevices,
            "zeDeviceGetSubDevices" => Self::GetTiles,
            "zeContextDestroy" => Self::DestroyContext,
            "zeCommandQueueCreate" => Self::CreateQueue,
            "zeCommandQueueDestroy" => Self::DestroyQueue,
            "zeFenceDestroy" => Self::DestroyFence,
            "zeCommandListCreate" => Self::CreateList,
            "zeCommandListCreateImmediate" => Self::CreateImmediateList,
            "zeCommandListCreateCloneExp" => Self::CloneList,
            "zeCommandListClose" => Self::CloseList,
            "zeCommandListReset" => Self::ResetList,
            "zeCommandListDestroy" => Self::DestroyList,
            "zeCommandListBeginGraphCaptureExt" | "zeCommandListBeginCaptureIntoGraphExt" => {
                Self::BeginCapture
            }
            "zeEventPoolCreate" => Self::CreatePool,
            "zeEventPoolGetFlags" => Self::GetPoolFlags,
            "zeEventPoolDestroy" => Self::DestroyPool,
            "zeEventCreate" => Self::CreateEvent,
            "zeEventCounterBasedCreate" => Self::CreateCounterBasedEvent,
            "zeEventHostReset" => Self::ResetEvent,
            "zeEventDestroy" | "zeEventCounterBasedCloseIpcHandle" => Self::DestroyEvent,
            "zeKernelCreate" => Self::CreateKernel,
            "zeKernelSetGroupSize" => Self::SetGroupSize,
            "zeKernelDestroy" => Self::DestroyKernel,
            "zeImageCreate" => Self::CreateImage,
            "zeImageDestroy" => Self::DestroyImage,
            _ => return None,
        })
    }

    fn of_append(command: &str) -> Option<Self> {
        let copy = Form::Copy { to: 1, from: 2, bytes: 3 };
        let image_to_memory = Form::Image { image: 2, region: Some(3), to: Some(1), from: None };
        let memory_to_image = Form::Image { image: 1, region: Some(3), to: None, from: Some(2) };
        let (form, signal) = match command {
            "LaunchKernel" | "LaunchCooperativeKernel" => (Form::Launch, 3),
            "LaunchKernelWithParameters" => (Form::Launch, 4),
            "LaunchKernelWithArguments" => (Form::LaunchWithArguments, 6),
            "LaunchKernelIndirect" => (Form::LaunchIndirect, 3),
            "LaunchMultipleKernelsIndirect" => (Form::Other, 5),
            "GraphExt" => (Form::Other, 3),
            "Barrier" => (Form::Other, 1),
            "MemoryRangesBarrier" => (Form::Other, 4),
            "MemoryCopy" => (copy, 4),
            "MemoryCopyWithParameters" => (copy, 5),
            "MemoryCopyFromContext" => (Form::CopyFromContext, 5),
            "MemoryCopyRegion" => (Form::CopyRegion, 9),
            "MemoryFill" => (Form::Fill, 5),
            "MemoryFillWithParameters" => (Form::Fill, 6),
            "ImageCopy" => (Form::Image { image: 1, region: None, to: None, from: None }, 3),
            "ImageCopyRegion" => (Form::Image { image: 1, region: Some(3), to: None, from: None }, 5),
            "ImageCopyToMemory" => (image_to_memory, 4),
            "ImageCopyToMemoryExt" => (image_to_memory, 6),
            "ImageCopyFromMemory" => (memory_to_image, 4),
            "ImageCopyFromMemoryExt" => (memory_to_image, 6),
            "SignalEvent" => return Some(Self::AppendUntimed { signal: 1 }),
            "SignalEventWithParameters" | "WriteGlobalTimestamp" => {
                return Some(Self::AppendUntimed { signal: 2 });
            }
            "QueryKernelTimestamps" => return Some(Self::AppendUntimed { signal: 5 }),
            "HostFunction" | "SignalExternalSemaphoreExt" | "WaitExternalSemaphoreExt" => {
                return Some(Self::AppendUntimed { signal: 4 });
            }
            "EventReset" => return Some(Self::AppendReset),
            _ => return None,
        };
        Some(Self::Append { form, signal })
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::calls::NAMES;

    #[test]
    fn every_name_is_a_call_that_the_loader_has() {
        let source = include_str!("hook_table.rs").split("#[cfg(test)]").next().unwrap();
        for word in source.split('"').skip(1).step_by(2).filter(|&word| word != "zeCommandListAppend") {
            let is = |call: &str| call == word || call.strip_prefix("zeCommandListAppend") == Some(word);
            assert!(NAMES.lines().any(is), "{word}");
        }
    }

    #[test]
    fn every_append_that_can_signal_an_event_has_a_hook() {
        let signal_nothing = ["MemAdvise", "MemoryPrefetch", "WaitOnEvents", "WaitOnEventsWithParameters"];
        let unhooked = NAMES.lines().filter(|call| Hook::of(call).is_none());
        let commands: Vec<_> = unhooked.filter_map(|call| call.strip_prefix("zeCommandListAppend")).collect();
        assert_eq!(commands, signal_nothing);
    }

    /// `CPATH` can name newer headers than the installed ones; then the newer calls are checked too.
    #[test]
    fn positions_match_the_header() {
        let header =
            Command::new("cc").args("-E -P -include level_zero/ze_api.h -x c /dev/null".split(' ')).output();
        let header = String::from_utf8(header.unwrap().stdout).unwrap().to_lowercase();
        let mut checked = 0;
        for call in NAMES.lines() {
            let Some((_, rest)) = header.split_once(&format!("{}(", call.to_lowercase())) else { continue };
            let arguments: Vec<_> = rest.split(')').next().unwrap().split(',').map(str::trim).collect();
            let (form, signal) = match Hook::of(call) {
                Some(Hook::Append { form, signal }) => (form, signal),
                Some(Hook::AppendUntimed { signal } | Hook::ExecuteOnList { signal }) => {
                    (Form::Other, signal)
                }
                _ => continue,
            };
            let mut expected = vec![(0, "ze_command_list_handle_t "), (signal, "ze_event_handle_t ")];
            match form {
                Form::Launch => expected.extend([(1, "hkernel"), (2, "ze_group_count_t*")]),
                Form::LaunchWithArguments => {
                    expected.extend([(1, "hkernel"), (2, "_t groupcounts"), (3, "_t groupsizes")])
                }
                Form::LaunchIndirect => expected.push((1, "hkernel")),
                Form::Other => {}
                Form::Copy { to, from, bytes } => {
                    expected.extend([(to, "dstptr"), (from, "srcptr"), (bytes, "_t size")])
                }
                Form::CopyFromContext => {
                    expected.extend([(1, "dstptr"), (2, "context"), (3, "srcptr"), (4, "_t size")])
                }
                Form::CopyRegion => expected.extend([(1, "dstptr"), (2, "ze_copy_region_t*"), (5, "srcptr")]),
                Form::Fill => expected.extend([(1, "* ptr"), (4, "_t size")]),
                Form::Image { image, region, to, from } => {
                    let all = [
                        (Some(image), "ze_image_handle_t"),
                        (region, "image_region_t*"),
                        (to, "dstptr"),
                        (from, "srcptr"),
                    ];
                    expected.extend(all.into_iter().filter_map(|(position, text)| Some((position?, text))));
                }
            }
            for (position, text) in expected {
                assert!(arguments[position].contains(text), "{call}: {position} is {}", arguments[position]);
            }
            checked += 1;
        }
        assert!(checked >= 18, "this test needs libze-dev; {checked} calls were found");
    }
}
