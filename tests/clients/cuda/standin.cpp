// A stand-in for NVIDIA's driver and CUPTI, built from their real headers. It runs nothing, but keeps time as a device
// would, and has the traps that were measured on one:
//
// - Unasked, it returns only full buffers. A flush holds back a whole buffer for one unfinished record.
// - A forced flush returns unfinished records without times, for good.
// - After a fault, times that lay in the device's memory are gone, and later work never ends.
// - A graph's nodes all have the correlation id of its launch. Captured calls are reported, and run nothing.
// - It takes one subscriber, and the driver loads the injection library inside cuInit.
//
// A kernel runs for as many nanoseconds as its one argument says. One called `crash` faults.
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#if CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel13;
using CopyRecord = CUpti_ActivityMemcpy7;
using FillRecord = CUpti_ActivityMemset5;
using PeerRecord = CUpti_ActivityMemcpyPtoP5;
using GraphRecord = CUpti_ActivityGraphTrace2;
#else
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using FillRecord = CUpti_ActivityMemset4;
using PeerRecord = CUpti_ActivityMemcpyPtoP4;
using GraphRecord = CUpti_ActivityGraphTrace;
#endif

using Node = std::function<void(CUstream)>;
struct CUfunc_st { std::string name; };
struct CUgraphNode_st { CUgraphNodeType type; Node run; };
struct CUgraph_st { std::vector<CUgraphNode> nodes; };
struct CUgraphExec_st { CUgraph_st graph; };
struct CUstream_st { uint32_t id; uint64_t busy_until = 0; CUgraph capture = nullptr; };

namespace {

constexpr uint64_t NEVER = UINT64_MAX, LATENCY_NS = 3000, COPY_NS = 2000;

// A record has no kind until it is complete.
struct Pending { uint64_t start, end; std::function<void(uint64_t start, uint64_t end)> fill; };
struct Buffer { uint8_t *bytes; size_t size, used; std::vector<Pending> pending; };

struct State {
    std::recursive_mutex lock;
    CUstream_st legacy{7}, per_thread{14};
    std::vector<CUstream> streams{&legacy, &per_thread};
    uint64_t fault_at = NEVER;
    uint32_t correlation = 0;
    CUpti_CallbackFunc subscriber = nullptr;
    std::map<CUpti_CallbackId, const char *> call_names;
    std::map<CUpti_CallbackId, bool> calls;
    bool all_calls = false, times_on_host = false, in_whole_graph = false;
    std::map<CUpti_ActivityKind, bool> kinds;
    CUpti_TimestampCallbackFunc clock = nullptr;
    uint64_t first_ns = 0, first_tick = 0;
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
    std::deque<Buffer> buffers;
} &state = *new State;
thread_local uint32_t correlation;
using Locked = std::lock_guard<std::recursive_mutex>;

uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

// One moment on both clocks, from an attempt that was not interrupted.
void read_clocks(uint64_t &ns, uint64_t &tick) {
    do ns = now(), tick = state.clock();
    while (now() - ns > 2000);
}

void fill_in(Buffer &buffer) {
    uint64_t ns, tick;
    read_clocks(ns, tick);
    auto ticks = [&](uint64_t at) -> uint64_t {
        return tick - (long double)(ns - at) * (tick - state.first_tick) / (ns - state.first_ns);
    };
    if (ns >= state.fault_at && !state.times_on_host) return;
    auto is_done = [&](Pending &work) { return work.end <= ns && (work.fill(ticks(work.start), ticks(work.end)), true); };
    buffer.pending.erase(std::remove_if(buffer.pending.begin(), buffer.pending.end(), is_done), buffer.pending.end());
}

void return_buffers(bool forced) {
    for (size_t i = 0; i < state.buffers.size();) {
        Buffer &buffer = state.buffers[i];
        fill_in(buffer);
        if (!buffer.pending.empty() && !forced) {
            i++;
            continue;
        }
        for (Pending &work : buffer.pending) work.fill(0, 0);
        state.complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
        state.buffers.erase(state.buffers.begin() + i);
    }
}

template <class Record>
void add_record(CUpti_ActivityKind kind, Record record, CUstream stream, uint64_t start, uint64_t end) {
    static const long lost_every = getenv("STANDIN_LOSE_EVERY") ? atol(getenv("STANDIN_LOSE_EVERY")) : 0;
    static long count;
    if (!state.kinds[kind] || state.in_whole_graph || (lost_every && ++count % lost_every == 0)) return;
    if (state.buffers.empty() || state.buffers.back().used + sizeof record > state.buffers.back().size) {
        return_buffers(false);
        Buffer buffer{};
        size_t max_records;
        state.request(&buffer.bytes, &buffer.size, &max_records);
        if (!buffer.bytes) return;
        state.buffers.push_back(buffer);
    }
    Buffer &buffer = state.buffers.back();
    uint8_t *place = buffer.bytes + buffer.used;
    buffer.used += sizeof record;
    record.kind = kind, record.contextId = 1, record.streamId = stream->id, record.correlationId = correlation;
    buffer.pending.push_back({start, end, [=](uint64_t start, uint64_t end) mutable {
        record.start = start, record.end = end;
        memcpy(place, &record, sizeof record);
    }});
}

CUstream resolve(CUstream stream) {
    return stream == CU_STREAM_PER_THREAD ? &state.per_thread : stream > CU_STREAM_LEGACY ? stream : &state.legacy;
}

template <class Record>
Node work(CUpti_ActivityKind kind, Record record, uint64_t ns, bool faults = false) {
    return [=](CUstream stream) {
        uint64_t start = std::max(now() + LATENCY_NS, stream->busy_until);
        if (faults) state.fault_at = start;
        stream->busy_until = state.fault_at == NEVER ? start + ns : NEVER;
        add_record(kind, record, stream, start, stream->busy_until);
    };
}

CUresult submit(CUstream handle, CUgraphNodeType type, Node node) {
    Locked locked(state.lock);
    CUstream stream = resolve(handle);
    if (stream->capture) stream->capture->nodes.push_back(new CUgraphNode_st{type, node});
    else node(stream);
    return CUDA_SUCCESS;
}

CUresult wait_for(std::vector<CUstream> streams) {
    for (CUstream stream : streams)
        while (now() < std::min(stream->busy_until, state.fault_at)) usleep(20);
    return now() >= state.fault_at ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult launch(CUfunction f, const CUlaunchConfig &config, void **arguments) {
    if (config.blockDimX > 1024) return CUDA_ERROR_INVALID_VALUE;
    KernelRecord record{};
    record.name = f->name.c_str(), record.registersPerThread = 16, record.dynamicSharedMemory = config.sharedMemBytes;
    record.gridX = config.gridDimX, record.gridY = config.gridDimY, record.gridZ = config.gridDimZ;
    record.blockX = config.blockDimX, record.blockY = config.blockDimY, record.blockZ = config.blockDimZ;
    record.staticSharedMemory = f->name == "_Z5scaleILi4EEvm" ? 64 : 0;
    Node node = work(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record, *(uint64_t *)arguments[0] + 1000, f->name == "crash");
    return submit(config.hStream, CU_GRAPH_NODE_TYPE_KERNEL, node);
}

CUresult copy(CUstream stream, size_t bytes, uint8_t direction, uint8_t from, uint8_t to) {
    CopyRecord record{};
    record.bytes = bytes, record.copyKind = direction, record.srcKind = from, record.dstKind = to;
    if (bytes == 0) return CUDA_SUCCESS;
    return submit(stream, CU_GRAPH_NODE_TYPE_MEMCPY, work(CUPTI_ACTIVITY_KIND_MEMCPY, record, COPY_NS));
}

template <class Body>
CUresult traced(CUpti_CallbackId id, const char *name, const void *parameters, CUfunction f, Body body) {
    CUresult result = CUDA_SUCCESS;
    uint64_t own_word = 0;
    CUpti_CallbackData data{};
    data.functionName = name, data.functionParams = parameters, data.functionReturnValue = &result;
    data.symbolName = f ? f->name.c_str() : nullptr, data.correlationData = &own_word;
    data.context = (CUcontext)&state, data.contextUid = 1;
    state.lock.lock();
    data.correlationId = correlation = ++state.correlation;
    bool is_reported = state.subscriber && (state.all_calls || state.calls[id]);
    state.lock.unlock();
    for (CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
        if (site == CUPTI_API_EXIT) result = now() >= state.fault_at ? CUDA_ERROR_LAUNCH_FAILED : body();
        data.callbackSite = site;
        if (is_reported) state.subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    }
    return result;
}


}  // namespace

// Defines a call that is reported. It has the parameters `p` in its body, which follows.
#define CALL(name, function, declaration, ...)                                                            \
    static CUresult do_##name(const name##_params &p);                                                     \
    static const char *name##_name = state.call_names[CUPTI_DRIVER_TRACE_CBID_##name] = #name;                 \
    extern "C" CUresult name declaration {                                                                 \
        name##_params p{__VA_ARGS__};                                                                      \
        return traced(CUPTI_DRIVER_TRACE_CBID_##name, name##_name, &p, function, [&] { return do_##name(p); }); \
    }                                                                                                      \
    static CUresult do_##name([[maybe_unused]] const name##_params &p)
// These have no structure in the headers, since they have no parameters.
struct cuCtxSynchronize_params {};
struct cuProfilerStart_params {};
struct cuProfilerStop_params {};

#define LAUNCH_DECLARATION                                                                                         \
    (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, \
     CUstream stream, void **arguments, void **extra)
#define LAUNCH_CONFIG(stream) \
    {p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ, p.sharedMemBytes, stream, nullptr, 0}

CALL(cuLaunchKernel, f, LAUNCH_DECLARATION, f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra) {
    return launch(p.f, LAUNCH_CONFIG(p.hStream), p.kernelParams);
}
CALL(cuLaunchKernel_ptsz, f, LAUNCH_DECLARATION, f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra) {
    return launch(p.f, LAUNCH_CONFIG(p.hStream ? p.hStream : CU_STREAM_PER_THREAD), p.kernelParams);
}
CALL(cuLaunchKernelEx, f, (const CUlaunchConfig *config, CUfunction f, void **arguments, void **extra), config, f, arguments, extra) {
    return launch(p.f, *p.config, p.kernelParams);
}
CALL(cuMemcpyHtoDAsync_v2, nullptr, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), to, from, bytes, stream) {
    return copy(p.hStream, p.ByteCount, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMORY_KIND_PINNED, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
}
CALL(cuMemcpyDtoH_v2, nullptr, (void *to, CUdeviceptr from, size_t bytes), to, from, bytes) {
    copy(nullptr, p.ByteCount, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    return wait_for({&state.legacy});
}
CALL(cuMemcpyPeerAsync, nullptr, (CUdeviceptr to, CUcontext a, CUdeviceptr from, CUcontext b, size_t bytes, CUstream stream), to, a, from, b, bytes, stream) {
    PeerRecord record{};
    record.bytes = p.ByteCount, record.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, record.deviceId = 1;
    record.srcKind = record.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, record.srcDeviceId = 1, record.dstDeviceId = 2;
    return submit(p.hStream, CU_GRAPH_NODE_TYPE_MEMCPY, work(CUPTI_ACTIVITY_KIND_MEMCPY2, record, COPY_NS));
}
CALL(cuMemsetD8Async, nullptr, (CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream), to, value, bytes, stream) {
    FillRecord record{};
    record.bytes = p.N, record.value = p.uc;
    record.memoryKind = resolve(p.hStream)->capture ? CUPTI_ACTIVITY_MEMORY_KIND_UNKNOWN : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    return submit(p.hStream, CU_GRAPH_NODE_TYPE_MEMSET, work(CUPTI_ACTIVITY_KIND_MEMSET, record, COPY_NS));
}
CALL(cuCtxSynchronize, nullptr, ()) { return wait_for(state.streams); }
CALL(cuStreamSynchronize, nullptr, (CUstream stream), stream) { return wait_for({resolve(p.hStream)}); }
CALL(cuStreamQuery, nullptr, (CUstream stream), stream) {
    return now() < resolve(p.hStream)->busy_until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
CALL(cuStreamCreate, nullptr, (CUstream *stream, unsigned flags), stream, flags) {
    state.streams.push_back(*p.phStream = new CUstream_st{uint32_t(state.streams.size() + 20)});
    return CUDA_SUCCESS;
}
CALL(cuMemAlloc_v2, nullptr, (CUdeviceptr *address, size_t bytes), address, bytes) { return *p.dptr = 4096, CUDA_SUCCESS; }
CALL(cuMemAllocHost_v2, nullptr, (void **address, size_t bytes), address, bytes) { return *p.pp = malloc(p.bytesize), CUDA_SUCCESS; }
CALL(cuProfilerStart, nullptr, ()) { return CUDA_SUCCESS; }
CALL(cuProfilerStop, nullptr, ()) { return CUDA_SUCCESS; }
CALL(cuStreamBeginCapture_v2, nullptr, (CUstream stream, CUstreamCaptureMode mode), stream, mode) {
    return p.hStream->capture = new CUgraph_st, CUDA_SUCCESS;
}
CALL(cuStreamEndCapture, nullptr, (CUstream stream, CUgraph *graph), stream, graph) {
    return *p.phGraph = p.hStream->capture, p.hStream->capture = nullptr, CUDA_SUCCESS;
}
CALL(cuGraphInstantiateWithFlags, nullptr, (CUgraphExec *executable, CUgraph graph, unsigned long long flags), executable, graph, flags) {
    return *p.phGraphExec = new CUgraphExec_st{*p.hGraph}, CUDA_SUCCESS;
}
CALL(cuGraphLaunch, nullptr, (CUgraphExec executable, CUstream stream), executable, stream) {
    Locked locked(state.lock);
    CUstream stream = resolve(p.hStream);
    uint64_t start = std::max(now() + LATENCY_NS, stream->busy_until);
    state.in_whole_graph = state.kinds[CUPTI_ACTIVITY_KIND_GRAPH_TRACE];
    for (CUgraphNode node : p.hGraph->graph.nodes) node->run(stream);
    state.in_whole_graph = false;
    GraphRecord record{};
    record.graphId = 2;
    add_record(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, record, stream, start, stream->busy_until);
    return CUDA_SUCCESS;
}

extern "C" {

CUresult cuInit(unsigned) {
    if (getenv("STANDIN_NO_GPU")) return CUDA_ERROR_NO_DEVICE;
    static bool has_started;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (!has_started && path) has_started = true, ((int (*)())dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
    return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
            : error == CUDA_ERROR_INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE"
                                                : "CUDA_ERROR_LAUNCH_FAILED";
    return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, index < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDeviceGetName(char *name, int size, CUdevice) { return strncpy(name, "Stand-in", size), CUDA_SUCCESS; }
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { return memset(uuid, device + 1, sizeof *uuid), CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return *context = (CUcontext)&state, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *, const void *) { return CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction *f, CUmodule, const char *name) { return *f = new CUfunc_st{name}, CUDA_SUCCESS; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return *status = resolve(stream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS;
}
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    if (nodes) std::copy(graph->nodes.begin(), graph->nodes.end(), nodes);
    return *count = graph->nodes.size(), CUDA_SUCCESS;
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) { return *type = node->type, CUDA_SUCCESS; }
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode, CUgraph *) { return CUDA_ERROR_INVALID_VALUE; }

CUptiResult cuptiGetVersion(uint32_t *version) {
    return *version = getenv("STANDIN_VERSION") ? atol(getenv("STANDIN_VERSION")) : CUPTI_API_VERSION, CUPTI_SUCCESS;
}
CUptiResult cuptiGetResultString(CUptiResult, const char **name) { return *name = "CUPTI_ERROR_NOT_SUPPORTED", CUPTI_SUCCESS; }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *, CUpti_CallbackFunc callback, void *) {
    if (state.subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return state.subscriber = callback, CUPTI_SUCCESS;
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return state.subscriber = nullptr, CUPTI_SUCCESS; }
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || !state.call_names.count(id)) return CUPTI_ERROR_INVALID_PARAMETER;
    return *name = state.call_names[id], CUPTI_SUCCESS;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return state.calls[id] = on && domain == CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_SUCCESS;
}
CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain) {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) state.all_calls = on;
    return domain <= CUPTI_CB_DOMAIN_RUNTIME_API ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}
CUptiResult cuptiGetDeviceId(CUcontext, uint32_t *id) { return *id = 0, CUPTI_SUCCESS; }
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t *id) { return *id = resolve(stream)->id, CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value) {
    if (attribute != CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED || *size != 1) return CUPTI_ERROR_INVALID_PARAMETER;
    return state.times_on_host = *(uint8_t *)value, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    state.clock = clock;
    read_clocks(state.first_ns, state.first_tick);
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
    return state.request = request, state.complete = complete, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    Locked locked(state.lock);
    if (!state.clock || getenv("STANDIN_REFUSE")) return CUPTI_ERROR_NOT_SUPPORTED;
    return state.kinds[kind] = true, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    Locked locked(state.lock);
    return state.kinds[kind] = false, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    Locked locked(state.lock);
    return return_buffers(flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t length, CUpti_Activity **record) {
    static const std::map<CUpti_ActivityKind, size_t> &sizes = *new std::map<CUpti_ActivityKind, size_t>{
        {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, sizeof(KernelRecord)}, {CUPTI_ACTIVITY_KIND_MEMCPY, sizeof(CopyRecord)},
        {CUPTI_ACTIVITY_KIND_MEMSET, sizeof(FillRecord)}, {CUPTI_ACTIVITY_KIND_MEMCPY2, sizeof(PeerRecord)},
        {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, sizeof(GraphRecord)}};
    uint8_t *next = *record ? (uint8_t *)*record + sizes.at((*record)->kind) : buffer;
    if (next >= buffer + length || !((CUpti_Activity *)next)->kind) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return *record = (CUpti_Activity *)next, CUPTI_SUCCESS;
}

}
