// The functions of `Loader`; loader.rs defines the macro and includes this file.

functions! {
    /// Starts the drivers. The first call's flags and result hold for the whole process.
    fn zeInit(flags: u32);
    /// Lists the drivers.
    fn zeDriverGet(count: *mut u32, drivers: *mut ze_driver_handle_t);
    /// The API version of a driver, as `major << 16 | minor`.
    fn zeDriverGetApiVersion(driver: ze_driver_handle_t, version: *mut u32);
    /// A driver's identity.
    fn zeDriverGetProperties(driver: ze_driver_handle_t, properties: *mut ze_driver_properties_t);
    /// Lists a driver's devices.
    fn zeDeviceGet(driver: ze_driver_handle_t, count: *mut u32, devices: *mut ze_device_handle_t);
    /// A device's identity, size and clock.
    fn zeDeviceGetProperties(device: ze_device_handle_t, properties: *mut ze_device_properties_t);
    /// Lists a device's groups of engines, by ordinal.
    fn zeDeviceGetCommandQueueGroupProperties(
        device: ze_device_handle_t, count: *mut u32, groups: *mut ze_command_queue_group_properties_t
    );
    /// One moment on the host's clock, in nanoseconds, and on the device's, in ticks.
    fn zeDeviceGetGlobalTimestamps(device: ze_device_handle_t, host: *mut u64, ticks: *mut u64);
    /// Creates a context.
    fn zeContextCreate(
        driver: ze_driver_handle_t, desc: *const ze_context_desc_t, context: *mut ze_context_handle_t
    );
    /// Destroys a context.
    fn zeContextDestroy(context: ze_context_handle_t);
    /// Creates a queue.
    fn zeCommandQueueCreate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_command_queue_desc_t,
        queue: *mut ze_command_queue_handle_t
    );
    /// Destroys a queue.
    fn zeCommandQueueDestroy(queue: ze_command_queue_handle_t);
    /// Submits closed lists to a queue.
    fn zeCommandQueueExecuteCommandLists(
        queue: ze_command_queue_handle_t, count: u32, lists: *mut ze_command_list_handle_t,
        fence: ze_fence_handle_t
    );
    /// Waits for all that was submitted to a queue.
    fn zeCommandQueueSynchronize(queue: ze_command_queue_handle_t, timeout_ns: u64);
    /// A queue's group of engines. Since API 1.9.
    fn zeCommandQueueGetOrdinal(queue: ze_command_queue_handle_t, ordinal: *mut u32);
    /// A queue's engine within its group. Since API 1.9.
    fn zeCommandQueueGetIndex(queue: ze_command_queue_handle_t, index: *mut u32);
    /// Creates a regular list.
    fn zeCommandListCreate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_command_list_desc_t,
        list: *mut ze_command_list_handle_t
    );
    /// Creates a list that submits each command as it is appended.
    fn zeCommandListCreateImmediate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_command_queue_desc_t,
        list: *mut ze_command_list_handle_t
    );
    /// Destroys a list.
    fn zeCommandListDestroy(list: ze_command_list_handle_t);
    /// Makes a regular list ready to execute.
    fn zeCommandListClose(list: ze_command_list_handle_t);
    /// A list's device. Since API 1.9.
    fn zeCommandListGetDeviceHandle(list: ze_command_list_handle_t, device: *mut ze_device_handle_t);
    /// A list's context. Since API 1.9.
    fn zeCommandListGetContextHandle(list: ze_command_list_handle_t, context: *mut ze_context_handle_t);
    /// A list's group of engines. Since API 1.9.
    fn zeCommandListGetOrdinal(list: ze_command_list_handle_t, ordinal: *mut u32);
    /// An immediate list's engine within its group. Since API 1.9.
    fn zeCommandListImmediateGetIndex(list: ze_command_list_handle_t, index: *mut u32);
    /// Whether a list is immediate. Since API 1.9.
    fn zeCommandListIsImmediate(list: ze_command_list_handle_t, immediate: *mut u8);
    /// Whether a list's commands are being captured into a graph. An extension.
    fn zeCommandListIsGraphCaptureEnabledExt(list: ze_command_list_handle_t);
    /// Appends a barrier.
    fn zeCommandListAppendBarrier(
        list: ze_command_list_handle_t, signal: ze_event_handle_t, wait_count: u32,
        waits: *mut ze_event_handle_t
    );
    /// Appends a kernel launch.
    fn zeCommandListAppendLaunchKernel(
        list: ze_command_list_handle_t, kernel: ze_kernel_handle_t, groups: *const ze_group_count_t,
        signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t
    );
    /// Appends a copy.
    fn zeCommandListAppendMemoryCopy(
        list: ze_command_list_handle_t, to: *mut c_void, from: *const c_void, bytes: usize,
        signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t
    );
    /// Appends the signalling of an event.
    fn zeCommandListAppendSignalEvent(list: ze_command_list_handle_t, event: ze_event_handle_t);
    /// Appends the reset of an event.
    fn zeCommandListAppendEventReset(list: ze_command_list_handle_t, event: ze_event_handle_t);
    /// Appends a write of the device's clock to memory.
    fn zeCommandListAppendWriteGlobalTimestamp(
        list: ze_command_list_handle_t, to: *mut u64, signal: ze_event_handle_t, wait_count: u32,
        waits: *mut ze_event_handle_t
    );
    /// Appends a copy of events' times to memory.
    fn zeCommandListAppendQueryKernelTimestamps(
        list: ze_command_list_handle_t, count: u32, events: *mut ze_event_handle_t, to: *mut c_void,
        offsets: *const usize, signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t
    );
    /// Creates an event pool.
    fn zeEventPoolCreate(
        context: ze_context_handle_t, desc: *const ze_event_pool_desc_t, device_count: u32,
        devices: *mut ze_device_handle_t, pool: *mut ze_event_pool_handle_t
    );
    /// Destroys an event pool.
    fn zeEventPoolDestroy(pool: ze_event_pool_handle_t);
    /// The flags that a pool was created with. Since API 1.9.
    fn zeEventPoolGetFlags(pool: ze_event_pool_handle_t, flags: *mut u32);
    /// Creates an event.
    fn zeEventCreate(
        pool: ze_event_pool_handle_t, desc: *const ze_event_desc_t, event: *mut ze_event_handle_t
    );
    /// Destroys an event.
    fn zeEventDestroy(event: ze_event_handle_t);
    /// Makes an event unsignalled.
    fn zeEventHostReset(event: ze_event_handle_t);
    /// Whether an event is signalled, without waiting.
    fn zeEventQueryStatus(event: ze_event_handle_t);
    /// The times of the command that signalled an event, without waiting.
    fn zeEventQueryKernelTimestamp(event: ze_event_handle_t, times: *mut ze_kernel_timestamp_result_t);
    /// An event's pool. Since API 1.9.
    fn zeEventGetEventPool(event: ze_event_handle_t, pool: *mut ze_event_pool_handle_t);
    /// A counter-based event's flags, or zero for any other event.
    fn zeEventGetCounterBasedFlags(event: ze_event_handle_t, flags: *mut u32);
    /// Allocates host memory that devices can reach.
    fn zeMemAllocHost(
        context: ze_context_handle_t, desc: *const ze_host_mem_alloc_desc_t, bytes: usize, alignment: usize,
        memory: *mut *mut c_void
    );
    /// Allocates device memory.
    fn zeMemAllocDevice(
        context: ze_context_handle_t, desc: *const ze_device_mem_alloc_desc_t, bytes: usize, alignment: usize,
        device: ze_device_handle_t, memory: *mut *mut c_void
    );
    /// Frees memory.
    fn zeMemFree(context: ze_context_handle_t, memory: *mut c_void);
    /// What kind of memory an address lies in.
    fn zeMemGetAllocProperties(
        context: ze_context_handle_t, address: *const c_void,
        properties: *mut ze_memory_allocation_properties_t, device: *mut ze_device_handle_t
    );
    /// Compiles a module.
    fn zeModuleCreate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_module_desc_t,
        module: *mut ze_module_handle_t, log: *mut ze_module_build_log_handle_t
    );
    /// Destroys a module.
    fn zeModuleDestroy(module: ze_module_handle_t);
    /// Creates a kernel.
    fn zeKernelCreate(
        module: ze_module_handle_t, desc: *const ze_kernel_desc_t, kernel: *mut ze_kernel_handle_t
    );
    /// Destroys a kernel.
    fn zeKernelDestroy(kernel: ze_kernel_handle_t);
    /// A kernel's name; `size` counts the closing NUL.
    fn zeKernelGetName(kernel: ze_kernel_handle_t, size: *mut usize, name: *mut c_char);
    /// Sets the group size of a kernel's next launches.
    fn zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32);
    /// Sets an argument of a kernel's next launches.
    fn zeKernelSetArgumentValue(kernel: ze_kernel_handle_t, index: u32, size: usize, value: *const c_void);
    /// Lists the versions of the loader and its layers.
    fn zelLoaderGetVersions(count: *mut usize, versions: *mut zel_component_version_t);
    /// Turns the tracing layer on after `zeInit`. Old loaders lack it.
    fn zelEnableTracingLayer();
    /// Creates a tracer. It fails until the loader is initialised.
    fn zelTracerCreate(desc: *const zel_tracer_desc_t, tracer: *mut zel_tracer_handle_t);
    /// Starts or stops a tracer's callbacks.
    fn zelTracerSetEnabled(tracer: zel_tracer_handle_t, enabled: u8);
}
