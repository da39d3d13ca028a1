// A strict, asynchronous Level Zero driver for ZE_ENABLE_ALT_DRIVERS. It aborts on misuse and on a hang.
//
// A kernel lasts as many ticks as its first argument says, and a copy or fill 100 more than a 16th of its bytes.
// Each later run of a list adds a tick. Queue group 0 computes, and group 1 only copies.
// TEST_DRIVER_FAIL, TEST_DRIVER_OMIT and TEST_DRIVER_CRASH are comma lists of the functions below.
// With TEST_DRIVER_INTERRUPT, a query of timestamps raises SIGINT.
//
// Intel's drivers spin for up to 5 s when asked about a counter-based event whose times are still to come. Here
// such a query of timestamps aborts. One of status, which spins only after a kernel, adds a line to the file
// that TEST_DRIVER_SPINS names, since programs may make it themselves.
#include "device.h"

#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <unistd.h>

namespace {

constexpr ze_result_t OK = ZE_RESULT_SUCCESS, NOT_READY = ZE_RESULT_NOT_READY;
constexpr ze_result_t INVALID = ZE_RESULT_ERROR_INVALID_ARGUMENT;
constexpr uint32_t API_VERSION = ZE_MAKE_VERSION(1, 15), QUEUE_IN_ORDER = 2, LIST_IN_ORDER = 8;

struct Queue : Object {
    Engine *engine;
    uint32_t ordinal;
    bool synchronous;
};
struct List : Queue {  // With an engine if it is immediate.
    bool in_order, closed = false;
    List *graph = nullptr;  // Where its commands go during a capture.
    uint64_t runs = 0;
    std::vector<Command> commands;
};
struct Kernel : Object {
    std::string name;
    uint64_t arguments[2] = {};
};
struct Memory {
    size_t size;
    ze_memory_type_t type;
};

auto &lock = *new std::mutex;
auto &device = *new Device;
auto &allocations = *new std::map<const char *, Memory>;
Object the_driver, the_device;
Kernel *spare_kernel;  // Real drivers reuse handles.
int events_made;
pid_t started_in;

bool listed(const char *variable, const char *function) {
    const char *list = getenv(variable);
    return list && ("," + std::string(list) + ",").find("," + std::string(function) + ",") != std::string::npos;
}

#define ENTER                                                                                                 \
    static const bool fails = listed("TEST_DRIVER_FAIL", __func__), crashes = listed("TEST_DRIVER_CRASH", __func__); \
    if (crashes) *(volatile int *)8 = 0;                                                                         \
    if (fails) return ZE_RESULT_ERROR_DEVICE_LOST;                                                            \
    std::unique_lock<std::mutex> held(lock);                                                                  \
    device.catch_up()

template <class T> T *live(T *object) {
    for (Object *link = object; link; link = link->owner)
        if (!link->alive) misuse("use after destroy");
    return object;
}

template <class T> T *create(Object *owner, T **handle) {
    *handle = new T();
    (*handle)->owner = live(owner);
    owner->children++;
    return *handle;
}

ze_result_t destroy(Object *object) {
    if (live(object)->users) misuse("destroyed while the device uses it");
    if (object->children) misuse("destroyed before what it owns");
    object->alive = false;
    object->owner->children--;
    return OK;
}

template <class Done> ze_result_t wait(std::unique_lock<std::mutex> &held, uint64_t timeout, Done done) {
    for (uint64_t since = host_ns(); !done(); device.catch_up()) {
        if (host_ns() - since >= timeout) return NOT_READY;
        if (host_ns() - since > 30000000000) misuse("hang");
        held.unlock();
        if (host_ns() - since > 100000) usleep(50);
        held.lock();
    }
    return OK;
}

#define EVENTS Event *signal, uint32_t wait_count, Event **waits
#define APPEND(command) append(held, list, command, signal, wait_count, waits)

ze_result_t append(std::unique_lock<std::mutex> &held, List *list, Command command, EVENTS) {
    if (live(list)->closed) misuse("append to a closed list");
    if (live(signal) && signal->counter_based && !list->in_order) misuse("counter-based event out of order");
    if (signal && list->engine && !signal->counter_based && !signal->resets_to_come)
        if (signal->signalled || signal->signals_to_come) misuse("event reused without a reset");
    if (signal && !signal->counter_based) {
        signal->stays_ordinary |= !list->in_order || !list->engine;
        signal->converted = !signal->stays_ordinary;
    }
    if (signal) signal->follows_kernel = command.kernel;
    command.signal = signal, command.list = list, command.in_order = list->in_order;
    for (uint32_t i = 0; i < wait_count; i++) command.waits.push_back(live(waits[i]));
    if (list->graph) return list->graph->commands.push_back(command), OK;
    if (!list->engine) return list->commands.push_back(command), OK;
    device.submit(list->engine, std::move(command));
    return wait(held, NEVER, [=] { return !list->synchronous || list->engine->idle(); });
}

Command work(std::string name, uint64_t ticks) {
    Command command;
    command.name = name, command.ticks = ticks;
    return command;
}

Command barrier(std::function<void(uint64_t)> effect = nullptr) {
    Command command = work("", 3);
    command.barrier = true, command.effect = effect;
    return command;
}

void run(Engine *engine, uint32_t count, List **lists) {
    for (uint32_t i = 0; i < count; i++) {
        if (!live(lists[i])->closed) misuse("an open list was executed");
        for (Command command : lists[i]->commands) {
            live(command.signal), live(command.reset);
            if (!command.name.empty()) command.ticks += lists[i]->runs;
            device.submit(engine, std::move(command));
        }
        lists[i]->runs++;
    }
}

ze_memory_type_t memory_type(const void *address) {
    auto after = allocations.upper_bound((const char *)address);
    if (after == allocations.begin()) return ZE_MEMORY_TYPE_UNKNOWN;
    --after;
    return address < after->first + after->second.size ? after->second.type : ZE_MEMORY_TYPE_UNKNOWN;
}

ze_result_t allocate(Object *context, size_t size, ze_memory_type_t type, void **memory) {
    live(context)->children++;
    allocations[(const char *)(*memory = calloc(1, size))] = {size, type};
    return OK;
}

ze_result_t one(Object *object, uint32_t *count, Object **handles) {
    if (handles && *count) *handles = object;
    return *count = 1, OK;
}

Event *new_event(Object *owner, bool timestamps, bool counter_based, Event **handle) {
    create(owner, handle)->timestamps = timestamps;
    (*handle)->counter_based = counter_based;
    if (const char *most = getenv("TEST_DRIVER_MAX_EVENTS"); most && ++events_made > atoi(most)) misuse("too many events");
    return *handle;
}

ze_result_t Init(uint32_t) { ENTER; return started_in = getpid(), OK; }
ze_result_t InitDrivers(uint32_t *count, Object **out, void *) { ENTER; return started_in = getpid(), one(&the_driver, count, out); }
ze_result_t DriverGet(uint32_t *count, Object **out) { ENTER; return one(&the_driver, count, out); }
ze_result_t DriverGetApiVersion(Object *, uint32_t *version) { ENTER; return *version = API_VERSION, OK; }
ze_result_t DriverGetProperties(Object *, ze_driver_properties_t *out) { ENTER; return out->driverVersion = 0x01020003, OK; }
ze_result_t DriverGetExtensionProperties(Object *, uint32_t *count, void *) { ENTER; return *count = 0, OK; }
ze_result_t DeviceGet(Object *, uint32_t *count, Object **out) { ENTER; return one(&the_device, count, out); }

ze_result_t DeviceGetProperties(Object *, ze_device_properties_t *out) {
    ENTER;
    out->type = ZE_DEVICE_TYPE_GPU, out->timestampValidBits = 36, out->kernelTimestampValidBits = 32;
    out->timerResolution = out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? HZ : 1000000000 / HZ;
    for (int i = 0; i < 16; i++) out->uuid.id[i] = 0xa0 + i;
    return strcpy(out->name, "Test Device"), OK;
}

ze_result_t DeviceGetCommandQueueGroupProperties(Object *, uint32_t *count, ze_command_queue_group_properties_t *out) {
    ENTER;
    for (uint32_t i = 0; out && i < *count && i < 2; i++) out[i].flags = i ? 2 : 3, out[i].numQueues = 4;
    return *count = 2, OK;
}

ze_result_t DeviceGetGlobalTimestamps(Object *, uint64_t *host, uint64_t *ticks) {
    ENTER;
    *ticks = tick_at(*host = host_ns()) & LOW_36;
    if (getenv("TEST_DRIVER_OTHER_HOST_CLOCK")) *host += 3600000000000;
    return OK;
}

ze_result_t ContextCreate(Object *driver, void *, Object **out) { ENTER; return create(driver, out), OK; }

// What a tracer made in the context may be left, if the tracer was not told.
ze_result_t ContextDestroy(Object *context) {
    ENTER;
    if (!getenv("TEST_DRIVER_NO_LEAKS")) context->children = 0;
    return destroy(context);
}

ze_result_t CommandQueueCreate(Object *context, Object *, const ze_command_queue_desc_t *desc, Queue **out) {
    ENTER;
    create(context, out)->engine = device.add_engine();
    return (*out)->ordinal = desc->ordinal, (*out)->synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, OK;
}

ze_result_t CommandQueueDestroy(Queue *queue) { ENTER; return destroy(queue); }
ze_result_t GetOrdinal(Queue *queue, uint32_t *out) { ENTER; return *out = live(queue)->ordinal, OK; }
ze_result_t GetIndex(Queue *queue, uint32_t *out) { ENTER; return live(queue), *out = 0, OK; }
ze_result_t Synchronize(Queue *queue, uint64_t timeout) { ENTER; return wait(held, timeout, [=] { return live(queue)->engine->idle(); }); }

ze_result_t CommandQueueExecuteCommandLists(Queue *queue, uint32_t count, List **lists, Event *fence) {
    ENTER;
    for (uint32_t i = 0; i < count; i++)
        if (live(lists[i])->ordinal != live(queue)->ordinal) return ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE;
    run(queue->engine, count, lists);
    Command end = barrier();
    end.signal = live(fence);
    if (fence) device.submit(queue->engine, end);
    return wait(held, NEVER, [=] { return !queue->synchronous || queue->engine->idle(); });
}

ze_result_t CommandListCreate(Object *context, Object *, const ze_command_list_desc_t *desc, List **out) {
    ENTER;
    create(context, out)->ordinal = desc->commandQueueGroupOrdinal;
    return (*out)->in_order = desc->flags & LIST_IN_ORDER, OK;
}

ze_result_t CommandListCreateImmediate(Object *context, Object *, const ze_command_queue_desc_t *desc, List **out) {
    ENTER;
    create(context, out)->engine = device.add_engine();
    (*out)->ordinal = desc->ordinal, (*out)->synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    return (*out)->in_order = desc->flags & QUEUE_IN_ORDER, OK;
}

ze_result_t CommandListDestroy(List *list) { ENTER; return destroy(list); }
ze_result_t CommandListClose(List *list) { ENTER; return live(list)->closed = true, OK; }
ze_result_t CommandListGetDeviceHandle(List *list, Object **out) { ENTER; return live(list), *out = &the_device, OK; }
ze_result_t GetOwner(Object *object, Object **out) { ENTER; return *out = live(object)->owner, OK; }
ze_result_t CommandListIsImmediate(List *list, uint8_t *out) { ENTER; return *out = live(list)->engine != nullptr, OK; }

ze_result_t CommandListReset(List *list) {
    ENTER;
    if (live(list)->users) misuse("a running list was reset");
    return list->commands.clear(), list->closed = false, list->runs = 0, OK;
}

ze_result_t CommandListCreateCloneExp(List *list, List **out) {
    ENTER;
    create(live(list)->owner, out)->commands = list->commands;
    for (Command &command : (*out)->commands) command.list = *out;
    return (*out)->closed = true, OK;
}

ze_result_t AppendWriteGlobalTimestamp(List *list, uint64_t *to, EVENTS) {
    ENTER;
    if (!memory_type(to)) misuse("the device cannot reach that memory");
    Command command;
    command.effect = [=](uint64_t tick) { *to = tick & LOW_36; };
    return APPEND(command);
}

ze_result_t AppendQueryKernelTimestamps(List *list, uint32_t count, Event **events, ze_kernel_timestamp_result_t *to, void *, EVENTS) {
    ENTER;
    if (!memory_type(to)) misuse("the device cannot reach that memory");
    if (live(list)->ordinal) misuse("a copy engine cannot query timestamps");
    Command command = work("", 20);
    for (uint32_t i = 0; i < count; i++) command.reads.push_back(live(events[i]));
    command.effect = [to, reads = command.reads](uint64_t) {
        for (size_t i = 0; i < reads.size(); i++) to[i] = reads[i]->times;
    };
    return APPEND(command);
}

ze_result_t AppendBarrier(List *list, EVENTS) { ENTER; return APPEND(barrier()); }
ze_result_t AppendSignalEvent(List *list, Event *event) { ENTER; return append(held, list, {}, event, 0, nullptr); }
ze_result_t AppendSignalEventWithParameters(List *list, void *, Event *event) { return AppendSignalEvent(list, event); }
ze_result_t AppendWaitOnEvents(List *list, uint32_t count, Event **events) { ENTER; return append(held, list, {}, nullptr, count, events); }

ze_result_t AppendEventReset(List *list, Event *event) {
    ENTER;
    Command command;
    command.reset = live(event);
    event->stays_ordinary = true, event->converted = false;
    return append(held, list, command, nullptr, 0, nullptr);
}

ze_result_t AppendMemoryCopy(List *list, void *, const void *, size_t size, EVENTS) { ENTER; return APPEND(work("copy", 100 + size / 16)); }
ze_result_t AppendMemoryFill(List *list, void *, const void *, size_t, size_t size, EVENTS) { ENTER; return APPEND(work("fill", 100 + size / 16)); }

ze_result_t AppendMemoryCopyRegion(List *list, void *, const ze_copy_region_t *to, uint32_t, uint32_t, void *, void *, uint32_t, uint32_t, EVENTS) {
    ENTER;
    return APPEND(work("copy", 100 + to->width * to->height / 16));
}

ze_result_t AppendImageCopyFromMemory(List *list, Object *image, void *, void *, EVENTS) { ENTER; return live(image), APPEND(work("copy", 700)); }

ze_result_t AppendLaunchKernel(List *list, Kernel *kernel, const ze_group_count_t *groups, EVENTS) {
    ENTER;
    if (!groups->groupCountX) return ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
    Command command = work(live(kernel)->name, kernel->arguments[0]);
    command.kernel = true, command.quirk = Quirk(kernel->arguments[1]);
    return APPEND(command);
}

ze_result_t AppendLaunchKernelWithArguments(List *list, Kernel *kernel, ze_group_count_t, ze_group_count_t, uint64_t **arguments, void *, EVENTS) {
    ENTER;
    return APPEND(work(live(kernel)->name, *arguments[0]));
}

ze_result_t ImmediateAppendCommandListsExp(List *list, uint32_t count, List **lists, EVENTS) {
    ENTER;
    run(live(list)->engine, count, lists);
    return APPEND(barrier());
}

ze_result_t BeginGraphCaptureExt(List *list, void *) { ENTER; return live(list)->graph = new List(), list->graph->closed = true, OK; }
ze_result_t IsGraphCaptureEnabledExt(List *list) { ENTER; return ze_result_t(live(list)->graph ? 0x78000022 : 0x78000023); }
ze_result_t EndGraphCaptureExt(List *list, void *, List **graph) { ENTER; return *graph = live(list)->graph, list->graph = nullptr, OK; }

ze_result_t AppendGraphExt(List *list, List *graph, void *, EVENTS) {
    ENTER;
    Command whole = work("zeCommandListAppendGraphExt", 0);
    for (Command &command : graph->commands) {
        if (command.signal) misuse("an event was captured into a graph");
        whole.ticks += command.ticks;
    }
    return APPEND(whole);
}

ze_result_t FenceCreate(Queue *queue, void *, Event **out) { ENTER; return create(queue, out), OK; }
ze_result_t Destroy(Object *object) { ENTER; return destroy(object); }
ze_result_t Create(Object *context, void *, void *, Object **out) { ENTER; return create(context, out), OK; }

ze_result_t EventPoolCreate(Object *context, const ze_event_pool_desc_t *desc, uint32_t, void *, Pool **out) {
    ENTER;
    auto *next = (const ze_base_desc_t *)desc->pNext;
    if ((desc->flags & 4) && ((desc->flags & 8) || listed("TEST_DRIVER_FAIL", "TimestampPools"))) return INVALID;
    create(context, out)->flags = desc->flags;
    return (*out)->count = desc->count, (*out)->counter_based = next && next->stype == 0x20014, OK;
}

ze_result_t EventPoolGetFlags(Pool *pool, uint32_t *out) { ENTER; return *out = live(pool)->flags, OK; }

ze_result_t EventCreate(Pool *pool, const ze_event_desc_t *desc, Event **out) {
    ENTER;
    if (desc->index >= live(pool)->count) misuse("event index out of range");
    new_event(pool, pool->flags & 12, pool->counter_based, out)->stays_ordinary = pool->flags & 2;
    return (*out)->counter_flags = pool->counter_based ? 3 : 0, OK;
}

ze_result_t EventCounterBasedCreate(Object *context, Object *, const ze_event_pool_desc_t *desc, Event **out) {
    ENTER;  // The real descriptor also has its flags after `pNext`.
    uint32_t flags = desc ? desc->flags : 7;
    return new_event(context, flags & (16 | 32), true, out)->counter_flags = flags, OK;
}

ze_result_t DriverGetExtensionFunctionAddress(Object *, const char *name, void **out) {
    ENTER;
    // The second name is this driver's own, for events that a tracer does not see being made.
    if (strcmp(name, "zexCounterBasedEventCreate2") && strcmp(name, "testUnseenEventCreate")) return INVALID;
    return *out = (void *)EventCounterBasedCreate, OK;
}

ze_result_t EventGetCounterBasedFlags(Event *event, uint32_t *out) {
    ENTER;
    return *out = live(event)->converted ? 1 : event->counter_flags, OK;
}

ze_result_t EventHostSignal(Event *event) { ENTER; return live(event)->signalled = true, OK; }
ze_result_t EventHostSynchronize(Event *event, uint64_t timeout) { ENTER; return wait(held, timeout, [=] { return live(event)->ready(); }); }

ze_result_t EventQueryStatus(Event *event) {
    ENTER;
    static FILE *spins = getenv("TEST_DRIVER_SPINS") ? fopen(getenv("TEST_DRIVER_SPINS"), "a") : nullptr;
    if (spins && live(event)->awaits_times() && event->follows_kernel) fputs("zeEventQueryStatus\n", spins), fflush(spins);
    return live(event)->ready() ? OK : NOT_READY;
}

ze_result_t EventHostReset(Event *event) {
    ENTER;
    if (live(event)->counter_based) misuse("a counter-based event was reset");
    if (event->signals_to_come) misuse("an event was reset before its command ended");
    return event->signalled = event->converted = false, event->times = {}, OK;
}

ze_result_t EventQueryKernelTimestamp(Event *event, ze_kernel_timestamp_result_t *out) {
    ENTER;
    if (!live(event)->timestamps) misuse("that event has no timestamps");
    if (event->awaits_times()) misuse("a query of timestamps would spin");
    if (getenv("TEST_DRIVER_INTERRUPT")) raise(SIGINT);
    if (getpid() != started_in) misuse("a forked child used its parent's event");
    return event->ready() ? *out = event->times, OK : NOT_READY;
}

ze_result_t KernelCreate(Object *module, const ze_kernel_desc_t *desc, Kernel **out) {
    ENTER;
    create(module, out)->name = desc->pKernelName;
    if (spare_kernel) *spare_kernel = **out, delete *out, *out = spare_kernel, spare_kernel = nullptr;
    return OK;
}

ze_result_t KernelDestroy(Kernel *kernel) { ENTER; return destroy(spare_kernel = kernel); }
ze_result_t KernelSetGroupSize(Kernel *kernel, uint32_t x, uint32_t, uint32_t) { return live(kernel) && x ? OK : INVALID; }

ze_result_t KernelSetArgumentValue(Kernel *kernel, uint32_t index, size_t size, const void *value) {
    if (index > 1 || size != 8) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    return memcpy(&live(kernel)->arguments[index], value, size), OK;
}

ze_result_t KernelGetName(Kernel *kernel, size_t *size, char *name) {
    ENTER;
    if (name) snprintf(name, *size, "%s", live(kernel)->name.c_str());
    return *size = kernel->name.size() + 1, OK;
}

ze_result_t MemAllocShared(Object *context, void *, void *, size_t size, size_t, void *, void **out) { ENTER; return allocate(context, size, ZE_MEMORY_TYPE_SHARED, out); }
ze_result_t MemAllocDevice(Object *context, void *, size_t size, size_t, void *, void **out) { ENTER; return allocate(context, size, ZE_MEMORY_TYPE_DEVICE, out); }
ze_result_t MemAllocHost(Object *context, void *, size_t size, size_t, void **out) { ENTER; return allocate(context, size, ZE_MEMORY_TYPE_HOST, out); }

ze_result_t MemFree(Object *context, const char *memory) {
    ENTER;
    if (!allocations.erase(memory)) misuse("freed twice");
    return live(context)->children--, OK;
}

ze_result_t MemGetAllocProperties(Object *context, const void *address, ze_memory_allocation_properties_t *out, void *) {
    ENTER;
    return live(context), out->type = memory_type(address), OK;
}

}  // namespace

// Slots are numbered as in ze_ddi.h. An old loader's tables end before those marked NEW.
#define SLOT(index, function) if (!listed("TEST_DRIVER_OMIT", #function)) table[index] = (void *)function;
#define NEW(index, function) if (version >= API_VERSION) SLOT(index, function)
#define TABLE(name, slots)                                                                  \
    extern "C" ze_result_t table_##name(uint32_t, void **) asm(#name "ProcAddrTable");      \
    ze_result_t table_##name(uint32_t version, void **table) { slots return OK; }

TABLE(zeGetGlobal, SLOT(0, Init) NEW(1, InitDrivers))
TABLE(zeGetDriver, SLOT(0, DriverGet) SLOT(1, DriverGetApiVersion) SLOT(2, DriverGetProperties)
      SLOT(4, DriverGetExtensionProperties) SLOT(5, DriverGetExtensionFunctionAddress))
TABLE(zeGetDevice, SLOT(0, DeviceGet) SLOT(2, DeviceGetProperties) SLOT(5, DeviceGetCommandQueueGroupProperties) SLOT(14, DeviceGetGlobalTimestamps))
TABLE(zeGetContext, SLOT(0, ContextCreate) SLOT(1, ContextDestroy))
TABLE(zeGetCommandQueue, SLOT(0, CommandQueueCreate) SLOT(1, CommandQueueDestroy) SLOT(2, CommandQueueExecuteCommandLists)
      SLOT(3, Synchronize) NEW(4, GetOrdinal) NEW(5, GetIndex))
TABLE(zeGetCommandList, SLOT(0, CommandListCreate) SLOT(1, CommandListCreateImmediate) SLOT(2, CommandListDestroy)
      SLOT(3, CommandListClose) SLOT(4, CommandListReset) SLOT(5, AppendWriteGlobalTimestamp) SLOT(6, AppendBarrier)
      SLOT(8, AppendMemoryCopy) SLOT(9, AppendMemoryFill) SLOT(10, AppendMemoryCopyRegion) SLOT(15, AppendImageCopyFromMemory)
      SLOT(18, AppendSignalEvent) SLOT(19, AppendWaitOnEvents) SLOT(20, AppendEventReset) SLOT(21, AppendQueryKernelTimestamps)
      SLOT(22, AppendLaunchKernel) SLOT(23, AppendLaunchKernel) NEW(28, Synchronize) NEW(29, CommandListGetDeviceHandle)
      NEW(30, GetOwner) NEW(31, GetOrdinal) NEW(32, GetIndex) NEW(33, CommandListIsImmediate) NEW(37, AppendLaunchKernelWithArguments)
      NEW(45, BeginGraphCaptureExt) NEW(47, IsGraphCaptureEnabledExt) NEW(48, EndGraphCaptureExt) NEW(50, AppendGraphExt)
      NEW(52, AppendSignalEventWithParameters))
TABLE(zeGetCommandListExp, NEW(0, CommandListCreateCloneExp) NEW(1, ImmediateAppendCommandListsExp))
TABLE(zeGetFence, SLOT(0, FenceCreate) SLOT(1, Destroy) SLOT(2, EventHostSynchronize) SLOT(3, EventQueryStatus) SLOT(4, EventHostReset))
TABLE(zeGetEventPool, SLOT(0, EventPoolCreate) SLOT(1, Destroy) NEW(7, EventPoolGetFlags))
TABLE(zeGetEvent, SLOT(0, EventCreate) SLOT(1, Destroy) SLOT(2, EventHostSignal) SLOT(3, EventHostSynchronize) SLOT(4, EventQueryStatus)
      SLOT(5, EventHostReset) SLOT(6, EventQueryKernelTimestamp) NEW(8, GetOwner) NEW(11, EventCounterBasedCreate) NEW(16, EventGetCounterBasedFlags))
TABLE(zeGetImage, SLOT(1, Create) SLOT(2, Destroy))
TABLE(zeGetModule, SLOT(0, Create) SLOT(1, Destroy))
TABLE(zeGetKernel, SLOT(0, KernelCreate) SLOT(1, KernelDestroy) SLOT(3, KernelSetGroupSize) SLOT(6, KernelSetArgumentValue) SLOT(11, KernelGetName))
TABLE(zeGetMem, SLOT(0, MemAllocShared) SLOT(1, MemAllocDevice) SLOT(2, MemAllocHost) SLOT(3, MemFree) SLOT(4, MemGetAllocProperties))

// An old loader refuses a driver that lacks any of these.
TABLE(zeGetModuleBuildLog, ) TABLE(zeGetSampler, ) TABLE(zeGetPhysicalMem, ) TABLE(zeGetVirtualMem, )
TABLE(zetGetDevice, ) TABLE(zetGetContext, ) TABLE(zetGetCommandList, ) TABLE(zetGetModule, ) TABLE(zetGetKernel, )
TABLE(zetGetMetricGroup, ) TABLE(zetGetMetric, ) TABLE(zetGetMetricStreamer, ) TABLE(zetGetMetricQueryPool, )
TABLE(zetGetMetricQuery, ) TABLE(zetGetTracerExp, ) TABLE(zetGetDebug, )
TABLE(zesGetDriver, ) TABLE(zesGetDevice, ) TABLE(zesGetScheduler, ) TABLE(zesGetPerformanceFactor, ) TABLE(zesGetPower, )
TABLE(zesGetFrequency, ) TABLE(zesGetEngine, ) TABLE(zesGetStandby, ) TABLE(zesGetFirmware, ) TABLE(zesGetMemory, )
TABLE(zesGetFabricPort, ) TABLE(zesGetTemperature, ) TABLE(zesGetPsu, ) TABLE(zesGetFan, ) TABLE(zesGetLed, )
TABLE(zesGetRas, ) TABLE(zesGetDiagnostics, )
