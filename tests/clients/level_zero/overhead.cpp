// Prints the least time of each of some calls, in nanoseconds. With `empty`, it first attaches a tracer whose
// callbacks do nothing. Needs ZE_ENABLE_TRACING_LAYER=1.
#include "client.h"

#include <level_zero/layers/zel_tracing_api.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>

static void nothing(void *, ze_result_t, void *, void **) {}

template <class Call> void measure(const char *name, Call call, std::function<void()> between = [] {}) {
    constexpr int CALLS = 500;
    double least = 1e18;
    for (int round = 0; round < 200; round++, between()) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < CALLS; i++) call();
        least = std::min(least, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
    }
    printf("%s %.1f\n", name, least / CALLS);
}

int main(int argc, char **argv) {
    Gpu gpu;
    if (argc > 1 && !strcmp(argv[1], "empty")) {
        zel_tracer_desc_t desc{ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, nullptr, &gpu};
        zel_tracer_handle_t tracer;
        ZE(zelTracerCreate, &desc, &tracer);
        for (std::string call : {"KernelSetArgumentValue", "KernelSetGroupSize", "EventQueryStatus", "CommandListAppendLaunchKernel"})
            for (int when : {0, 1}) newer(("zelTracer" + call + "RegisterCallback").c_str(), tracer, when, nothing);
        ZE(zelTracerSetEnabled, tracer, 1);
    }
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    Event done = gpu.event(), signalled = gpu.event();
    ze_group_count_t groups{1, 1, 1};
    uint64_t ticks = 2;
    ZE(zeEventHostSignal, signalled);
    measure("zeKernelSetArgumentValue", [&] { ZE(zeKernelSetArgumentValue, kernel, 0, 8, &ticks); });
    measure("zeKernelSetGroupSize", [&] { ZE(zeKernelSetGroupSize, kernel, 8, 1, 1); });
    measure("zeEventQueryStatus", [&] { ZE(zeEventQueryStatus, signalled); });
    measure("zeCommandListAppendLaunchKernel", [&] { ZE(zeCommandListAppendLaunchKernel, list, kernel, &groups, nullptr, 0, nullptr); },
            [&] { drain(list, done); });
}
