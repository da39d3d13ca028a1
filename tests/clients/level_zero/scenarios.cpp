// Level Zero programs, chosen by the first argument. Each checks that it sees what it would see untraced.
#include "client.h"

#include <csignal>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace {

const char *option = "";
Order order() { return strcmp(option, "in-order") ? ANY_ORDER : IN_ORDER; }

void basics() {
    Gpu gpu;
    List now = gpu.immediate(IN_ORDER), later = gpu.regular(ANY_ORDER);
    Queue queue = gpu.queue();
    Event done = gpu.event();
    Kernel scale = gpu.kernel("_Z5scalePfi"), blur = gpu.kernel("blur");
    void *host = gpu.memory('H', 65536), *device = gpu.memory('D', 65536), *shared = gpu.memory('S', 65536);
    static char ordinary[1024];
    Range step("step");
    {
        Range range("upload");
        ZE(zeCommandListAppendMemoryCopy, now, device, host, 65536, nullptr, 0, nullptr);
        ZE(zeCommandListAppendMemoryCopy, now, shared, ordinary, 1024, nullptr, 0, nullptr);
        ZE(zeCommandListAppendMemoryFill, now, device, ordinary, 4, 4096, nullptr, 0, nullptr);
    }
    {
        Range range("compute");
        launch(now, scale, 12000, done);
    }
    wait(done);
    {
        Range range("build");
        launch(later, blur, 6000);
        barrier(later);
        ZE(zeCommandListAppendMemoryCopy, later, host, device, 32768, nullptr, 0, nullptr);
        ZE(zeCommandListClose, later);
    }
    for (const char *name : {"first run", "second run"}) {
        Range range(name);
        execute(queue, later);
        wait(queue);
    }
}

void shapes() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    void *host = gpu.memory('H', 65536), *device = gpu.memory('D', 65536);
    ze_copy_region_t box{0, 0, 0, 64, 10, 0};
    ZE(zeCommandListAppendMemoryCopyRegion, list, host, &box, 64, 0, device, &box, 64, 0, nullptr, 0, nullptr);

    ze_image_desc_t desc{ZE_STRUCTURE_TYPE_IMAGE_DESC, nullptr, 0, ZE_IMAGE_TYPE_2D, {ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8}, 32, 16};
    ze_image_handle_t image;
    ze_image_region_t corner{0, 0, 0, 4, 2, 1};
    ZE(zeImageCreate, gpu.context, gpu.device, &desc, &image);
    ZE(zeCommandListAppendImageCopyFromMemory, list, image, host, nullptr, nullptr, 0, nullptr);
    ZE(zeCommandListAppendImageCopyFromMemory, list, image, host, &corner, nullptr, 0, nullptr);
    ZE(zeImageDestroy, image);

    Kernel first = gpu.loose_kernel("first");
    launch(list, first, 500);
    ZE(zeKernelDestroy, first);
    Kernel second = gpu.kernel("second");  // With the first one's handle, from the driver.
    ZE(zeKernelSetGroupSize, second, 5, 6, 7);
    EXPECT(TRY(zeKernelSetGroupSize, second, 0, 0, 0) != ZE_RESULT_SUCCESS);
    launch(list, second, 600);
}

// Calls that only newer loaders have.
void recent() {
    uint32_t count = 0;
    ze_event_pool_desc_t gpus{ze_structure_type_t(0x20021), nullptr, 1};
    newer("zeInitDrivers", &count, nullptr, &gpus);
    Gpu gpu;
    List now = gpu.immediate(IN_ORDER), later = gpu.regular(IN_ORDER);
    Kernel kernel = gpu.kernel("recent");
    uint64_t ticks = 4000, *arguments[] = {&ticks};
    newer("zeCommandListAppendLaunchKernelWithArguments", now, kernel, ze_group_count_t{1, 2, 3}, ze_group_count_t{4, 5, 6},
          +arguments, nullptr, nullptr, 0, nullptr);
    launch(later, kernel, 5000);
    ZE(zeCommandListClose, later);
    for (int run = 0; run < 3; run++) {
        Range range("replay");
        newer("zeCommandListImmediateAppendCommandListsExp", now, 1, &later, nullptr, 0, nullptr);
        newer("zeCommandListHostSynchronize", now, FOREVER);
    }
    Event counter;
    ze_event_pool_desc_t desc[2] = {{ze_structure_type_t(0x2003a), nullptr, 1 | 4 | 16}};
    newer("zeEventCounterBasedCreate", gpu.context, gpu.device, +desc, &counter);
    for (int i = 0; i < 3; i++) launch(now, kernel, 7000 + 100 * i, counter);
    wait(counter);
    EXPECT(ticks_of(counter) == 7200);
    newer("zeCommandListHostSynchronize", now, FOREVER);
    ZE(zeEventDestroy, counter);
}

void clones() {
    Gpu gpu;
    List list = gpu.regular(IN_ORDER, 0, 16), clone;
    Queue queue = gpu.queue();
    launch(list, gpu.kernel("cloned"), 1000);
    ZE(zeCommandListClose, list);
    newer("zeCommandListCreateCloneExp", list, &clone);
    for (List each : {list, gpu.own(clone), clone}) execute(queue, each), wait(queue);
}

void own_events() {
    Gpu gpu;
    List list = gpu.immediate(order());
    Kernel kernel = gpu.kernel("work");
    Event go = gpu.event();
    uint64_t ticks = 1000;
    for (uint32_t flags : {PLAIN, TIMESTAMPS, MAPPED_TIMESTAMPS, SHARED_BETWEEN_PROCESSES}) {
        Event event = gpu.event(flags);
        for (int i = 0; i < 3; i++) {
            launch(list, kernel, ticks += 100, event, go);
            EXPECT(TRY(zeEventHostSynchronize, event, 300000) == ZE_RESULT_NOT_READY);
            ZE(zeEventHostSignal, go);
            if (i) wait(event);
            while (TRY(zeEventQueryStatus, event) == ZE_RESULT_NOT_READY) {}
            if (flags & 12) EXPECT(ticks_of(event) == ticks);
            ZE(zeEventHostReset, event);
            ZE(zeEventHostReset, go);
        }
    }
}

void counter_based() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    uint64_t ticks = 1000;
    for (uint32_t flags : {PLAIN, TIMESTAMPS, MAPPED_TIMESTAMPS, TIMESTAMPS & ~PLAIN}) {
        Event event = gpu.event(flags, true);
        for (int i = 0; i < 20; i++) launch(list, kernel, ticks += 100, event);
        wait(event);
        if (flags != PLAIN) EXPECT(ticks_of(event) == ticks);
    }
}

// As SYCL makes them.
void extension_events() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    ze_result_t (*create)(ze_context_handle_t, ze_device_handle_t, const ze_event_pool_desc_t *, Event *);
    ZE(zeDriverGetExtensionFunctionAddress, gpu.driver, "zexCounterBasedEventCreate2", (void **)&create);
    for (uint32_t timestamps : {0, 16, 32}) {
        ze_event_pool_desc_t desc{ze_structure_type_t(0x3001c), nullptr, 5 | timestamps};
        Event event;
        EXPECT(create(gpu.context, gpu.device, &desc, &event) == ZE_RESULT_SUCCESS);
        launch(list, kernel, 5000 + timestamps, event);
        ZE(zeCommandListAppendSignalEvent, list, event);
        launch(list, kernel, 6000 + timestamps, event);
        wait(event);
        if (timestamps) EXPECT(ticks_of(event) == 6000 + timestamps);
        ZE(zeEventDestroy, event);
    }
}

void counter_events() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    for (uint32_t timestamps : {0, 16, 32}) {
        Event event = gpu.counter_event(5 | timestamps);
        launch(list, kernel, 12000 + timestamps, event);
        wait(event);
        if (timestamps) EXPECT(ticks_of(event) == 12000 + timestamps);
    }
    Event by_default;
    newer("zeEventCounterBasedCreate", gpu.context, gpu.device, nullptr, &by_default);
    launch(list, kernel, 500, by_default);
    wait(by_default);
    ZE(zeEventDestroy, by_default);
}

// Prints the ticks that it reads.
void unseen_event() {
    Gpu gpu;
    ze_result_t (*create)(ze_context_handle_t, ze_device_handle_t, const ze_event_pool_desc_t *, Event *);
    ZE(zeDriverGetExtensionFunctionAddress, gpu.driver, "testUnseenEventCreate", (void **)&create);
    ze_event_pool_desc_t desc{ze_structure_type_t(0x3001c), nullptr, 5 | 32};
    Event event;
    EXPECT(create(gpu.context, gpu.device, &desc, &event) == ZE_RESULT_SUCCESS);
    launch(gpu.immediate(IN_ORDER), gpu.kernel("work"), 5000, event);
    wait(event);
    printf("%lu\n", ticks_of(event));
    ZE(zeEventDestroy, event);
}

// The signal overwrites the times of a kernel that is still held back.
void signal_with_parameters() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Event go = gpu.event(), event = gpu.event(TIMESTAMPS, true);
    launch(list, gpu.kernel("work"), 5000, event, go);
    newer("zeCommandListAppendSignalEventWithParameters", list, nullptr, event);
    ZE(zeEventHostSignal, go);
    usleep(20000);
    wait(event);
}

// No kernel can end until all are launched, so any question about one meanwhile is one that a real driver spins on.
// The option says what the kernels signal. It ends in a kill, so only what has been read by then is kept.
void held_back() {
    Gpu gpu;
    std::string kind = option;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    Event go = gpu.event(), poke = gpu.event(), event = nullptr;
    ZE(zeEventHostSignal, poke);
    for (int i = 0; i < 5; i++) {
        if (kind == "plain") event = gpu.event();
        if (kind == "timestamps") event = gpu.event(TIMESTAMPS);
        if (kind == "counter") event = gpu.event(PLAIN, true);
        if (kind == "counter-timestamps" || (kind == "reused" && !i)) event = gpu.event(TIMESTAMPS, true);
        launch(list, kernel, 1000 + i, event, i ? nullptr : go);
        wait(poke);
        // Untraced, these have no timestamps, so the program can poll them.
        if (kind == "plain" || kind == "counter") EXPECT(TRY(zeEventQueryStatus, event) == ZE_RESULT_NOT_READY);
    }
    ZE(zeEventHostSignal, go);
    event ? wait(event) : drain(list, gpu.event());
    raise(SIGKILL);
}

void graph() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    void *graph;
    newer("zeCommandListBeginGraphCaptureExt", list, nullptr);
    launch(list, kernel, 1000), launch(list, kernel, 2000);
    newer("zeCommandListEndGraphCaptureExt", list, nullptr, &graph);
    for (int run = 0; run < 2; run++) newer("zeCommandListAppendGraphExt", list, graph, nullptr, nullptr, 0, nullptr);
    launch(list, kernel, 500);
    drain(list, gpu.event());
}

// Each kernel's group size and length are its number.
void many_kernels() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    std::vector<Kernel> kernels;
    for (int i = 0; i < 1500; i++) kernels.push_back(gpu.kernel("work")), ZE(zeKernelSetGroupSize, kernels[i], 2 + i, 1, 1);
    for (int i = 0; i < 1500; i++) launch(list, kernels[i], 2 + i);
    drain(list, gpu.event());
}

void backlog() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    Event go = gpu.event();
    for (int i = 0; i < 65536 + 99; i++) launch(list, kernel, 2, nullptr, i ? nullptr : go);
    Event done = gpu.event();
    barrier(list, done);
    ZE(zeEventHostSignal, go);
    wait(done);
}

void exit_from_handler() {
    signal(SIGINT, [](int) { exit(3); });
    basics();
}

void device_reset() {
    Gpu gpu;
    Kernel a = gpu.kernel("a"), b = gpu.kernel("b");
    Event event = gpu.event(TIMESTAMPS), done = gpu.event(), poke = gpu.event();
    Queue queue = gpu.queue();
    ZE(zeEventHostSignal, poke);
    auto fill = [&](List list, uint64_t ticks) {
        launch(list, a, ticks, event);
        barrier(list);
        ZE(zeCommandListAppendEventReset, list, event);
        barrier(list);
        launch(list, b, ticks * 2, event);
        barrier(list, done);
    };
    auto finish = [&](uint64_t ticks) {
        // A wait that succeeds makes a tracer look at every event, at all stages of the work.
        while (TRY(zeEventQueryStatus, done) == ZE_RESULT_NOT_READY) wait(poke);
        EXPECT(ticks_of(event) == ticks);
        ZE(zeEventHostReset, event);
        ZE(zeEventHostReset, done);
    };
    fill(gpu.immediate(order()), 20000);
    finish(40000);

    List list = gpu.regular(order());
    fill(list, 30000);
    ZE(zeCommandListClose, list);
    for (int run = 0; run < 3; run++) execute(queue, list), finish(60000 + run);

    // The reset is in another list, which was built first; then at the head of a list that runs again.
    List resets = gpu.regular(order()), signals = gpu.regular(order()), both = gpu.regular(order());
    ZE(zeCommandListAppendWaitOnEvents, resets, 1, &event);
    ZE(zeCommandListAppendEventReset, resets, event);
    launch(signals, a, 5000, event);
    ZE(zeCommandListAppendEventReset, both, event);
    barrier(both);
    launch(both, b, 8000, event);
    for (List each : {resets, signals, both}) ZE(zeCommandListClose, each);
    execute(queue, signals), execute(queue, resets), wait(queue);
    for (int run = 0; run < 3; run++) execute(queue, both), wait(poke), wait(queue);

    // With no reset at all, the event keeps the times of the run before until the new one ends.
    for (int run = 0; run < 3; run++) execute(queue, signals), wait(poke), wait(queue);
}

void reset_on_copy_engine() {
    Gpu gpu;
    List list = gpu.regular(IN_ORDER, 1);
    Queue queue = gpu.queue(1);
    Event event = gpu.event();
    void *host = gpu.memory('H', 4096), *device = gpu.memory('D', 4096);
    ZE(zeCommandListAppendMemoryCopy, list, device, host, 1024, event, 0, nullptr);
    ZE(zeCommandListAppendEventReset, list, event);
    ZE(zeCommandListAppendMemoryCopy, list, host, device, 4096, event, 0, nullptr);
    ZE(zeCommandListClose, list);
    execute(queue, list), wait(queue);
}

void stamps() {
    Gpu gpu;
    List list = gpu.regular(IN_ORDER), held = gpu.regular(IN_ORDER);
    Queue queue = gpu.queue();
    Event go = gpu.event();
    auto *stamp = (uint64_t *)gpu.memory('H', 16);
    for (List each : {list, held}) {
        ZE(zeCommandListAppendWriteGlobalTimestamp, each, stamp, nullptr, 0, nullptr);
        launch(each, gpu.kernel(each == list ? "free" : "held"), 100, nullptr, each == list ? nullptr : go);
        ZE(zeCommandListAppendWriteGlobalTimestamp, each, stamp + 1, nullptr, 0, nullptr);
        ZE(zeCommandListClose, each);
    }
    for (uint64_t run = 0; run < 1000; run++) execute(queue, list), wait(queue), EXPECT(stamp[1] - stamp[0] > 100 + run);
    execute(queue, held), execute(queue, held);
    ZE(zeEventHostSignal, go);
    for (int i = 0; i < 100; i++) wait(go);
    wait(queue);
    execute(queue, held), wait(queue);
}

void odd_times() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel reversed = gpu.kernel("reversed"), early = gpu.kernel("early"), zero = gpu.kernel("zero"), wraps = gpu.kernel("wraps");
    Event done = gpu.event();
    launch(list, reversed, 24, nullptr, nullptr, 1);
    launch(list, early, 1200, nullptr, nullptr, 2);
    launch(list, zero, 1200, nullptr, nullptr, 3);
    launch(list, wraps, 3600000);
    launch(list, gpu.kernel("after"), 2400);
    drain(list, done);
}

void churn() {
    Gpu gpu;
    List now = gpu.immediate(ANY_ORDER), again = gpu.regular(ANY_ORDER), rebuilt = gpu.regular(IN_ORDER);
    Queue queue = gpu.queue();
    auto fence = gpu.fence(queue);
    Event done = gpu.event();
    Kernel kernel = gpu.kernel("now"), rerun = gpu.kernel("again"), fresh = gpu.kernel("rebuilt");
    for (int i = 0; i < 5; i++) launch(again, rerun, 10 + 300 * i);
    ZE(zeCommandListClose, again);
    for (int round = 0; round < 250; round++) {
        ZE(zeCommandListReset, rebuilt);
        for (int i = 0; i < 5; i++) launch(now, kernel, 10 + 3 * (5 * round + i)), launch(rebuilt, fresh, 10 + 5 * round + i);
        ZE(zeCommandListClose, rebuilt);
        List lists[] = {again, rebuilt};
        ZE(zeCommandQueueExecuteCommandLists, queue, 2, lists, fence);
        if (round % 2) ZE(zeFenceHostSynchronize, fence, FOREVER);
        while (TRY(zeFenceQueryStatus, fence) == ZE_RESULT_NOT_READY) {}
        ZE(zeFenceReset, fence);
        drain(now, done);
    }
}

// A seeded mix of all the ways to submit and to wait. Prints how many commands it ran again too early.
void mixed() {
    Gpu gpu;
    std::mt19937 random(atoi(option));
    Kernel kernel = gpu.kernel("work");
    List now[] = {gpu.immediate(IN_ORDER), gpu.immediate(ANY_ORDER)};
    Event counters[] = {gpu.event(PLAIN, true), gpu.event(TIMESTAMPS, true)}, done = gpu.event();
    struct Held { Event event; List list; bool reset_on_device; };
    std::vector<Held> events;
    for (uint32_t flags : {PLAIN, PLAIN, TIMESTAMPS, TIMESTAMPS, SHARED_BETWEEN_PROCESSES}) events.push_back({gpu.event(flags)});
    struct Later { List list; Queue queue; int length; bool running; };
    Later later[] = {{gpu.regular(IN_ORDER), gpu.queue()}, {gpu.regular(ANY_ORDER), gpu.queue()}};
    int launches = 0, too_early = 0;
    auto ticks = [&] { return ++launches + 2000 * (random() % 4); };

    for (int step = 0; step < 600; step++) {
        List list = now[random() % 2];
        Held &held = events[random() % events.size()];
        Later &regular = later[random() % 2];
        switch (random() % 9) {
        case 0: launch(list, kernel, ticks()); break;
        case 1: launch(now[0], kernel, ticks(), counters[random() % 2]); break;
        case 2:
        case 3:
            if (held.list) {
                barrier(held.list);
                ZE(zeCommandListAppendEventReset, held.list, held.event);
                barrier(held.list);
                held.reset_on_device = true;
            }
            launch(held.list = held.list ? held.list : list, kernel, ticks(), held.event);
            break;
        case 4:
            if (!held.list) break;
            held.reset_on_device ? drain(held.list, done) : wait(held.event);
            ZE(zeEventHostReset, held.event);
            held = {held.event};
            break;
        case 5:
            if (regular.running) break;
            ZE(zeCommandListReset, regular.list);
            regular.length = 1 + random() % 3;
            for (int i = 0; i < regular.length; i++) launch(regular.list, kernel, ticks());
            ZE(zeCommandListClose, regular.list);
            break;
        case 6:
            if (!regular.length) break;
            too_early += regular.running * regular.length;
            execute(regular.queue, regular.list), regular.running = true;
            break;
        case 7: wait(regular.queue), regular.running = false; break;
        default: usleep(random() % 300);
        }
    }
    for (List list : now) drain(list, done);
    for (Later &regular : later) wait(regular.queue);
    printf("%d\n", too_early);
}

void threads() {
    Gpu gpu;
    std::vector<std::function<void()>> jobs;
    for (std::string name : {"t0", "t1", "t2", "t3"})
        jobs.push_back([name, list = gpu.immediate(IN_ORDER), kernel = gpu.kernel(name.c_str()), done = gpu.event()] {
            Range range(name.c_str());
            for (int i = 1; i <= 200; i++) {
                launch(list, kernel, 100 + 7 * i, i % 10 ? nullptr : done);
                if (i % 10 == 0) wait(done), ZE(zeEventHostReset, done);
            }
        });
    std::vector<std::thread> running(jobs.begin(), jobs.end());
    for (auto &thread : running) thread.join();
}

void overlap() {
    Gpu gpu;
    List left = gpu.immediate(IN_ORDER), right = gpu.immediate(ANY_ORDER);
    Event go = gpu.event(), done = gpu.event();
    Range range("step");
    launch(left, gpu.kernel("left"), 24000, nullptr, go);
    launch(right, gpu.kernel("right"), 12000, nullptr, go);
    launch(right, gpu.kernel("beside"), 6000);
    ZE(zeEventHostSignal, go);
    drain(left, done), drain(right, done);
}

void failures() {
    Gpu gpu;
    List now = gpu.immediate(IN_ORDER), later = gpu.regular(IN_ORDER);
    Queue computes = gpu.queue(), copies = gpu.queue(1);
    Kernel kernel = gpu.kernel("work");
    Event shared = gpu.event(SHARED_BETWEEN_PROCESSES), done = gpu.event();
    ze_group_count_t none{};
    for (List list : {now, later})
        for (Event event : {Event(), shared, done})
            for (int i = 0; i < 100; i++) EXPECT(TRY(zeCommandListAppendLaunchKernel, list, kernel, &none, event, 0, nullptr));
    launch(now, kernel, 1000), launch(later, kernel, 2000);
    ZE(zeCommandListClose, later);
    EXPECT(TRY(zeCommandQueueExecuteCommandLists, copies, 1, &later, nullptr));
    execute(computes, later), wait(computes), drain(now, done);
    EXPECT(TRY(zeEventQueryStatus, shared) == ZE_RESULT_NOT_READY);
}

void paused() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Event done = gpu.event();
    launch(list, gpu.kernel("before"), 60000);
    ((int (*)(uint64_t))dlsym(RTLD_DEFAULT, "roctxProfilerPause"))(0);
    launch(list, gpu.kernel("during"), 2000, done);
    wait(done), ZE(zeEventHostReset, done);
    ((int (*)(uint64_t))dlsym(RTLD_DEFAULT, "roctxProfilerResume"))(0);
    launch(list, gpu.kernel("after"), 3000, done);
    wait(done);
}

void crash() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    Event done = gpu.event();
    for (int i = 1; i <= 100; i++) launch(list, kernel, 1000 + i, i == 100 ? done : nullptr);
    wait(done);
    launch(list, gpu.kernel("never"), 1000, nullptr, gpu.event());
    raise(atoi(option));
}

// Nothing waits for the kernel that ends, and the other never starts.
void no_wait() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    launch(list, gpu.kernel("never"), 1000, nullptr, gpu.event());
    launch(gpu.immediate(IN_ORDER), gpu.kernel("ends"), 1000);
    usleep(20000);
    exit(0);
}

// The exit handler's calls reach no tracer, and a thread calls Level Zero after it.
void rank() {
    static Gpu *gpu = new Gpu;
    static List list = gpu->immediate(IN_ORDER);
    static Event done = gpu->event();
    static pid_t parent = getpid();
    atexit([] {
        if (getpid() != parent) return;
        drain(list, done);
        delete gpu;
        std::thread([] { Gpu other; wait(other.queue()); }).join();
    });
    Kernel kernel = gpu->kernel("work");
    for (int i = 0; i < 10; i++) launch(list, kernel, 1000 + i);
    int status = 0;
    if (pid_t child = fork()) waitpid(child, &status, 0), EXPECT(status == 0);
    else exit((Range("worker"), 0));
    drain(list, done);
    launch(list, gpu->kernel("last"), 600000);
}

// Prints the peak resident size in KiB after a tenth of the launches, and after all.
void many() {
    Gpu gpu;
    List list = gpu.immediate(IN_ORDER);
    Kernel kernel = gpu.kernel("work");
    Event done = gpu.event();
    for (long i = 1, count = atol(option); i <= count; i++) {
        launch(list, kernel, 2);
        if (i % 1000 == 0) drain(list, done);
        if (rusage usage; i == count / 10 || i == count) getrusage(RUSAGE_SELF, &usage), printf("%ld\n", usage.ru_maxrss);
    }
}

}  // namespace

int main(int argc, char **argv) {
#define SCENARIO(name) {#name, name}
    std::map<std::string, void (*)()> scenarios = {
        SCENARIO(basics), SCENARIO(shapes), SCENARIO(recent), SCENARIO(clones), SCENARIO(own_events),
        SCENARIO(counter_based), SCENARIO(device_reset), SCENARIO(reset_on_copy_engine), SCENARIO(stamps),
        SCENARIO(odd_times), SCENARIO(churn), SCENARIO(threads), SCENARIO(overlap), SCENARIO(failures),
        SCENARIO(paused), SCENARIO(crash), SCENARIO(no_wait), SCENARIO(rank), SCENARIO(many), SCENARIO(graph),
        SCENARIO(extension_events), SCENARIO(many_kernels), SCENARIO(backlog), SCENARIO(exit_from_handler),
        SCENARIO(mixed), SCENARIO(counter_events), SCENARIO(signal_with_parameters), SCENARIO(held_back),
        SCENARIO(unseen_event),
    };
    if (argc > 2) option = argv[2];
    scenarios.at(argv[1])();
}
