// A small Level Zero client. With -DDLOPEN it reaches the loader only through dlopen and dlsym.
#pragma once

#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

inline void *find(const char *name) {
    static void *loader = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_LOCAL);
    return loader ? dlsym(loader, name) : nullptr;
}

#ifdef DLOPEN
#define TRY(name, ...) ({ static auto function = (decltype(&name))find(#name); function(__VA_ARGS__); })
#else
#define TRY(name, ...) name(__VA_ARGS__)
#endif

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), abort()))
#define ZE(name, ...) EXPECT(TRY(name, __VA_ARGS__) == ZE_RESULT_SUCCESS)

// Calls a function that Debian's headers lack.
template <class... Arguments> void newer(const char *name, Arguments... arguments) {
    EXPECT(((ze_result_t(*)(Arguments...))find(name))(arguments...) == ZE_RESULT_SUCCESS);
}

// A roctx range, if the collector is there.
struct Range {
    explicit Range(const char *name) {
        if (auto push = (int (*)(const char *))dlsym(RTLD_DEFAULT, "roctxRangePushA")) push(name);
    }
    ~Range() {
        if (auto pop = (int (*)())dlsym(RTLD_DEFAULT, "roctxRangePop")) pop();
    }
};

using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;
using Queue = ze_command_queue_handle_t;
using Kernel = ze_kernel_handle_t;

constexpr uint64_t FOREVER = UINT64_MAX;
constexpr uint32_t PLAIN = 1, SHARED_BETWEEN_PROCESSES = 3, TIMESTAMPS = 5, MAPPED_TIMESTAMPS = 9;
enum Order { ANY_ORDER, IN_ORDER };

// Owns a context and all that is made in it.
struct Gpu {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_module_handle_t module;
    std::vector<std::function<void()>> undo;

    Gpu() {
        uint32_t count = 1;
        ZE(zeInit, 0);
        ZE(zeDriverGet, &count, &driver);
        ZE(zeDeviceGet, driver, &count, &device);
        ze_context_desc_t context_desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
        ZE(zeContextCreate, driver, &context_desc, &context);

        std::vector<uint8_t> code(1 << 16);
        if (FILE *file = fopen("kernels.spv", "rb")) code.resize(fread(code.data(), 1, code.size(), file)), fclose(file);
        ze_module_desc_t module_desc{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_IL_SPIRV, code.size(), code.data()};
        ZE(zeModuleCreate, context, device, &module_desc, &module, nullptr);
    }

    ~Gpu() {
        for (; !undo.empty(); undo.pop_back()) undo.back()();
        ZE(zeModuleDestroy, module);
        ZE(zeContextDestroy, context);
    }

    Kernel loose_kernel(const char *name) {
        ze_kernel_desc_t desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, name};
        Kernel kernel;
        ZE(zeKernelCreate, module, &desc, &kernel);
        ZE(zeKernelSetGroupSize, kernel, 8, 4, 2);
        return kernel;
    }

    Kernel kernel(const char *name) {
        Kernel kernel = loose_kernel(name);
        return undo.push_back([=] { ZE(zeKernelDestroy, kernel); }), kernel;
    }

    Queue queue(uint32_t ordinal = 0) {
        ze_command_queue_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, nullptr, ordinal};
        Queue queue;
        ZE(zeCommandQueueCreate, context, device, &desc, &queue);
        return undo.push_back([=] { ZE(zeCommandQueueDestroy, queue); }), queue;
    }

    List own(List list) { return undo.push_back([=] { ZE(zeCommandListDestroy, list); }), list; }

    List regular(Order order, uint32_t ordinal = 0, uint32_t flags = 0) {
        ze_command_list_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, nullptr, ordinal, flags | order * 8u};
        List list;
        ZE(zeCommandListCreate, context, device, &desc, &list);
        return own(list);
    }

    List immediate(Order order, ze_command_queue_mode_t mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) {
        ze_command_queue_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, nullptr, 0, 0, order * 2u, mode};
        List list;
        ZE(zeCommandListCreateImmediate, context, device, &desc, &list);
        return own(list);
    }

    Event event(uint32_t flags = PLAIN, bool counter_based = false) {
        ze_event_pool_desc_t counters{ze_structure_type_t(0x20014), nullptr, 3};
        ze_event_pool_desc_t pool_desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, counter_based ? &counters : nullptr, flags, 1};
        ze_event_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, ZE_EVENT_SCOPE_FLAG_HOST};
        ze_event_pool_handle_t pool;
        Event event;
        ZE(zeEventPoolCreate, context, &pool_desc, 0, nullptr, &pool);
        EXPECT(pool_desc.flags == flags);
        if (uint32_t seen; find("zeEventPoolGetFlags") && getenv("TEST_DRIVER_LOG"))
            newer("zeEventPoolGetFlags", pool, &seen), EXPECT(seen == flags);
        ZE(zeEventCreate, pool, &desc, &event);
        return undo.push_back([=] { ZE(zeEventDestroy, event); ZE(zeEventPoolDestroy, pool); }), event;
    }

    // `flags` are those of zeEventCounterBasedCreate, whose descriptor also has them after `pNext`.
    Event counter_event(uint32_t flags) {
        ze_event_pool_desc_t desc[2] = {{ze_structure_type_t(0x2003a), nullptr, flags}};
        Event event;
        newer("zeEventCounterBasedCreate", context, device, +desc, &event);
        return undo.push_back([=] { ZE(zeEventDestroy, event); }), event;
    }

    ze_fence_handle_t fence(Queue queue) {
        ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
        ze_fence_handle_t fence;
        ZE(zeFenceCreate, queue, &desc, &fence);
        return undo.push_back([=] { ZE(zeFenceDestroy, fence); }), fence;
    }

    // `kind` is H, D or S.
    void *memory(char kind, size_t size) {
        ze_host_mem_alloc_desc_t host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
        ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
        void *memory = nullptr;
        if (kind == 'H') ZE(zeMemAllocHost, context, &host, size, 64, &memory);
        if (kind == 'D') ZE(zeMemAllocDevice, context, &on_device, size, 64, device, &memory);
        if (kind == 'S') ZE(zeMemAllocShared, context, &on_device, &host, size, 64, device, &memory);
        return undo.push_back([=] { ZE(zeMemFree, context, memory); }), memory;
    }
};

inline void launch(List list, Kernel kernel, uint64_t ticks, Event signal = nullptr, Event wait = nullptr, uint64_t quirk = 0) {
    ze_group_count_t groups{16, 3, 1};
    ZE(zeKernelSetArgumentValue, kernel, 0, 8, &ticks);
    ZE(zeKernelSetArgumentValue, kernel, 1, 8, &quirk);
    ZE(zeCommandListAppendLaunchKernel, list, kernel, &groups, signal, wait != nullptr, wait ? &wait : nullptr);
}

inline void barrier(List list, Event signal = nullptr) { ZE(zeCommandListAppendBarrier, list, signal, 0, nullptr); }
inline void wait(Event event) { ZE(zeEventHostSynchronize, event, FOREVER); }
inline void execute(Queue queue, List list) { ZE(zeCommandQueueExecuteCommandLists, queue, 1, &list, nullptr); }
inline void wait(Queue queue) { ZE(zeCommandQueueSynchronize, queue, FOREVER); }

// Waits for all that is on an immediate list, in a way that every loader has.
inline void drain(List list, Event event) {
    barrier(list, event);
    wait(event);
    ZE(zeEventHostReset, event);
}

inline uint64_t ticks_of(Event event) {
    ze_kernel_timestamp_result_t times;
    ZE(zeEventQueryKernelTimestamp, event, &times);
    return (times.global.kernelEnd - times.global.kernelStart) & UINT32_MAX;
}
