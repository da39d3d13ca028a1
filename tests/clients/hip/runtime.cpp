// A stand-in for librocprofiler-sdk.so.1 and the HIP runtime above it, built from AMD's real headers.
// It shows that the tool agrees with those headers, not that the real runtime behaves this way.
//
// Work ends on a thread of the runtime's, and each piece is logged to hip.log as: start, end, name.
// STANDIN_VERSION replaces the SDK's version, and STANDIN_REFUSE names a callback kind to refuse.
#include "runtime.h"

struct hipArrayMemoryRequirements;  // The headers' copy of the HIP API is older than their SDK.
#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/callback_tracing.h>
#include <rocprofiler-sdk/registration.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

// The headers at hand leave these three out, so nothing but the SDK's published source vouches for them.
struct DispatchData {
    uint64_t size, start, end;
    rocprofiler_kernel_dispatch_info_t info;
};
struct CopyData {
    uint64_t size, start, end;
    rocprofiler_agent_id_t to, from;
    uint64_t bytes;
    rocprofiler_address_t to_address, from_address;
};
struct StreamData {
    uint64_t size;
    rocprofiler_stream_id_t id;
    rocprofiler_address_t value;
};

using Record = rocprofiler_callback_tracing_record_t;
using Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
using HipData = rocprofiler_callback_tracing_hip_api_data_t;

// The numbers in crates/gpu/hip/src/abi.rs.
static_assert(sizeof(rocprofiler_tool_configure_result_t) == 32 && offsetof(rocprofiler_client_id_t, name) == 8);
static_assert(sizeof(Record) == 64 && offsetof(Record, kind) == 40 && offsetof(Record, payload) == 56);
static_assert(offsetof(DispatchData, info.agent_id) == 32 && offsetof(DispatchData, info.grid_size) == 84);
static_assert(offsetof(Symbol, kernel_name) == 24 && offsetof(Symbol, sgpr_count) == 56);
static_assert(offsetof(rocprofiler_agent_v0_t, logical_node_id) == 284);
static_assert(offsetof(rocprofiler_agent_v0_t, product_name) == 264 && offsetof(rocprofiler_agent_v0_t, uuid) == 296);
static_assert(sizeof(HipData) - offsetof(HipData, retval) == 24);

#define KIND(name) ROCPROFILER_CALLBACK_TRACING_##name

namespace {

constexpr auto ENTER = ROCPROFILER_CALLBACK_PHASE_ENTER, EXIT = ROCPROFILER_CALLBACK_PHASE_EXIT;
constexpr rocprofiler_agent_id_t CPU{7001}, GPU{7002};

std::map<int, void (*)(Record, rocprofiler_user_data_t *, void *)> callbacks;
std::vector<std::string> call_names;
std::map<std::string, uint64_t> kernel_ids;
std::vector<std::function<void()>> completions;
rocprofiler_tool_configure_result_t *tool;
bool configuring, started;
uint64_t dispatches;

uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

void report(rocprofiler_callback_tracing_kind_t kind, int operation, rocprofiler_callback_phase_t phase, void *payload,
            rocprofiler_user_data_t &carried) {
    if (started && callbacks.count(kind))
        callbacks[kind](Record{{1}, uint64_t(gettid()), {1, {0}, 0}, kind, operation, phase, payload}, &carried, nullptr);
}

void around(rocprofiler_callback_tracing_kind_t kind, int operation, void *payload, std::function<void()> body) {
    rocprofiler_user_data_t carried{};
    report(kind, operation, ENTER, payload, carried);
    body();
    report(kind, operation, EXIT, payload, carried);
}

void call(rocprofiler_callback_tracing_kind_t kind, const char *name, std::function<uint64_t()> body) {
    HipData data;
    memset((void *)&data, 0x55, sizeof data);
    data.size = sizeof data;
    call_names.push_back(name);
    around(kind, call_names.size() - 1, &data, [&] { data.retval.uint64_t_retval = body(); });
}

void call_on_stream(const char *name, uint64_t stream, std::function<void()> body) {
    StreamData data{sizeof data, {stream}, {}};
    around(KIND(HIP_STREAM), ROCPROFILER_HIP_STREAM_SET, &data, [&] {
        call(KIND(HIP_RUNTIME_API), name, [&] { return body(), hipSuccess; });
    });
}

void log(uint64_t start, uint64_t end, const char *name) {
    FILE *file = fopen("hip.log", "a");
    fprintf(file, "%lu %lu %s\n", start, end, name);
    fclose(file);
}

}  // namespace

extern "C" {

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t *context) {
    return context->handle = 41, configuring ? ROCPROFILER_STATUS_SUCCESS : ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context) {
    return started = context.handle == 41, ROCPROFILER_STATUS_SUCCESS;
}

// The header at hand declares this one without C linkage.
rocprofiler_status_t configure_service(rocprofiler_context_id_t, rocprofiler_callback_tracing_kind_t, const int *, size_t,
        rocprofiler_callback_tracing_cb_t, void *) asm("rocprofiler_configure_callback_tracing_service");
rocprofiler_status_t configure_service(rocprofiler_context_id_t, rocprofiler_callback_tracing_kind_t kind,
        const rocprofiler_tracing_operation_t *, size_t, rocprofiler_callback_tracing_cb_t callback, void *) {
    if (getenv("STANDIN_REFUSE") && atoi(getenv("STANDIN_REFUSE")) == kind) return ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED;
    return callbacks[kind] = callback, ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(int, int operation, const char **name, uint64_t *) {
    return *name = call_names.at(operation).c_str(), ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_query_available_agents(rocprofiler_agent_version_t version,
        rocprofiler_query_available_agents_cb_t callback, size_t size, void *data) {
    if (version != ROCPROFILER_AGENT_INFO_VERSION_0 || size > sizeof(rocprofiler_agent_v0_t)) return ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI;
    rocprofiler_agent_v0_t cpu{sizeof cpu, CPU, ROCPROFILER_AGENT_TYPE_CPU}, gpu{sizeof gpu, GPU, ROCPROFILER_AGENT_TYPE_GPU};
    gpu.node_id = 9, gpu.logical_node_id = 2, gpu.product_name = "Stand-in GPU";
    for (int i = 0; i < 16; i++) gpu.uuid.bytes[i] = 0xa0 + i;
    const void *agents[] = {&cpu, &gpu};
    return callback(version, agents, 2, data);
}

void standin_start() {
    const char *tools = getenv("ROCP_TOOL_LIBRARIES");
    if (!tools) return;
    void *library = dlopen(std::string(tools, strcspn(tools, ":")).c_str(), RTLD_LOCAL | RTLD_LAZY);
    auto configure = (rocprofiler_configure_func_t)dlsym(library, "rocprofiler_configure");
    if (!library || !configure) abort();
    rocprofiler_client_id_t client{sizeof client, nullptr, 1};
    tool = configure(getenv("STANDIN_VERSION") ? atoi(getenv("STANDIN_VERSION")) : 10201, "stand-in", 0, &client);
    if (!tool) return;
    configuring = true;
    if (strcmp(client.name, "rangemark") || tool->size != sizeof *tool || tool->initialize(nullptr, tool->tool_data)) abort();
    configuring = false;
    atexit([] { tool->finalize(tool->tool_data); });
}

void standin_launch(const char *kernel, uint64_t stream, int64_t delay_ns, int64_t length_ns) {
    static uint64_t origin = now() + 200000000;
    call_on_stream("hipLaunchKernel", stream, [&] {
        rocprofiler_user_data_t carried{};
        if (!kernel_ids.count(kernel)) {
            std::string name = kernel + std::string(".kd");
            Symbol symbol{sizeof symbol, kernel_ids[kernel] = 17 + kernel_ids.size(), 1, name.c_str()};
            symbol.sgpr_count = 16, symbol.arch_vgpr_count = 12, symbol.accum_vgpr_count = 4;
            report(KIND(CODE_OBJECT), ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, ENTER, &symbol, carried);
            name.assign(name.size(), '?');
        }
        DispatchData data{sizeof data, 0, 0, {sizeof data.info, GPU, {3}, kernel_ids[kernel], ++dispatches, 8, 512, {64, 2, 1}, {4096, 6, 5}}};
        call(KIND(HSA_CORE_API), "hsa_signal_store_screlease", [&] {
            return around(KIND(KERNEL_DISPATCH), ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, &data, [] {}), 1;
        });
        if (length_ns) data.start = origin + delay_ns, data.end = data.start + length_ns;
        completions.push_back([=]() mutable {
            while (now() < data.end) usleep(1000);
            log(data.start, data.end, kernel);
            report(KIND(KERNEL_DISPATCH), ROCPROFILER_KERNEL_DISPATCH_COMPLETE, ROCPROFILER_CALLBACK_PHASE_NONE, &data, carried);
        });
    });
}

void standin_copy(bool to_device, uint64_t bytes, uint64_t stream) {
    call_on_stream("hipMemcpyAsync", stream, [&] {
        int direction = to_device ? ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE : ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST;
        CopyData data{sizeof data, 0, 0, to_device ? GPU : CPU, to_device ? CPU : GPU, bytes, {}, {}};
        rocprofiler_user_data_t carried{};
        report(KIND(MEMORY_COPY), direction, ENTER, &data, carried);
        completions.push_back([=]() mutable {
            data.start = now(), data.end = data.start + bytes / 8;
            while (now() < data.end) {}
            log(data.start, data.end, "copy");
            report(KIND(MEMORY_COPY), direction, EXIT, &data, carried);
        });
    });
}

void standin_call(const char *name, uint64_t result) {
    call(name[0] == '_' ? KIND(HIP_COMPILER_API) : KIND(HIP_RUNTIME_API), name, [=] { return result; });
}

void standin_synchronize() {
    call(KIND(HIP_RUNTIME_API), "hipDeviceSynchronize", [] {
        std::thread([] { for (auto &complete : completions) complete(); }).join();
        return completions.clear(), hipSuccess;
    });
}
}
