// Programs on the driver's API, which run alike on a GPU and on the stand-in.
#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <string>
#include <thread>

#include "../scenario.h"

extern "C" {
CUresult cuProfilerStart(), cuProfilerStop();
decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
}

#define CU(call) CHECK((call) == CUDA_SUCCESS)
constexpr uint64_t MS = 1000000;

struct Range {
    explicit Range(const char *name) { nvtxRangePushA(name); }
    ~Range() { nvtxRangePop(); }
};

static CUcontext context;
static CUfunction tiny, stuck, behind, scale, crash;
static CUstream left, right;

// Each kernel runs for as many nanoseconds as its argument says, by the device's own clock.
static std::string kernel(const std::string &name, const std::string &first = "") {
    return ".visible .entry " + name + "(.param .u64 ns) { .reg .u64 %until, %now; .reg .pred %again;" + first +
           "ld.param.u64 %until, [ns]; mov.u64 %now, %globaltimer; add.u64 %until, %until, %now;"
           "wait: mov.u64 %now, %globaltimer; setp.lt.u64 %again, %now, %until; @%again bra wait; ret; }\n";
}

static void start() {
    CUdevice device;
    CUmodule module = nullptr;
    CU(cuInit(0));
    CU(cuDeviceGet(&device, 0));
    CU(cuDevicePrimaryCtxRetain(&context, device));
    CU(cuCtxSetCurrent(context));
    std::string code = ".version 7.0\n.target sm_50\n.address_size 64\n" + kernel("tiny") + kernel("stuck") + kernel("behind");
    code += kernel("_Z5scaleILi4EEvm", ".shared .b8 own[64]; st.volatile.shared.u8 [own], 1;") + kernel("crash", "trap;");
    CU(cuModuleLoadData(&module, code.c_str()));
    CU(cuModuleGetFunction(&tiny, module, "tiny"));
    CU(cuModuleGetFunction(&stuck, module, "stuck"));
    CU(cuModuleGetFunction(&behind, module, "behind"));
    CU(cuModuleGetFunction(&scale, module, "_Z5scaleILi4EEvm"));
    CU(cuModuleGetFunction(&crash, module, "crash"));
    CU(cuStreamCreate(&left, CU_STREAM_NON_BLOCKING));
    CU(cuStreamCreate(&right, CU_STREAM_NON_BLOCKING));
}

static CUresult try_launch(CUfunction f, uint64_t ns, CUstream stream = left, unsigned threads = 1) {
    void *argument = &ns;
    return cuLaunchKernel(f, 1, 1, 1, threads, 1, 1, 0, stream, &argument, nullptr);
}

static void launch(CUfunction f, long times = 1, uint64_t ns = 0, CUstream stream = left) {
    for (long i = 0; i < times; i++) CU(try_launch(f, ns, stream));
}

static void say(const char *text) { puts(text), fflush(stdout); }

// Prints the peak memory in KiB after a tenth of the steps, and after the last.
static void say_memory(long step, long steps) {
    rusage usage;
    if ((step == steps / 10 || step == steps) && getrusage(RUSAGE_SELF, &usage) == 0) printf("%ld\n", usage.ru_maxrss);
}

// So many kernels, and a fill.
static CUgraphExec make_graph(long kernels, uint64_t ns = 0) {
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec executable;
    CU(cuMemAlloc(&memory, 4096));
    CU(cuStreamBeginCapture(left, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(tiny, kernels, ns);
    CU(cuMemsetD8Async(memory, 0, 512, left));
    CU(cuStreamEndCapture(left, &graph));
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

SCENARIO(basic) {
    start();
    CUdeviceptr memory;
    void *pinned;
    char pageable[300];
    uint64_t ns = 10 * MS;
    void *argument = &ns;
    CU(cuMemAlloc(&memory, 4096));
    CU(cuMemAllocHost(&pinned, 4096));
    {
        Range range("upload");
        CU(cuMemcpyHtoDAsync(memory, pinned, 4096, left));
        CU(cuMemcpyHtoDAsync(memory, pinned, 0, left));
        CU(cuMemsetD8Async(memory, 1, 100, right));
    }
    {
        Range range("compute");
        CUlaunchConfig config = {2, 3, 4, 8, 5, 6, 1024, left, nullptr, 0};
        CU(cuLaunchKernelEx(&config, scale, &argument, nullptr));
        CHECK(cuStreamQuery(left) == CUDA_ERROR_NOT_READY);
        launch(tiny, 1, 0, right);
        CHECK(try_launch(stuck, 0, left, 4096) == CUDA_ERROR_INVALID_VALUE);
        ns = 0;
        CU(cuLaunchKernel_ptsz(behind, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr));
        CU(cuCtxSynchronize());
    }
    Range range("download");
    CU(cuMemcpyDtoH(pageable, memory, sizeof pageable));
    say("done");
}

// Enough of everything to make the tracer's tables grow.
SCENARIO(mixed) {
    basic();
    CU(cuGraphLaunch(make_graph(200), left));
    launch(tiny, 20);
    CU(cuStreamSynchronize(left));
}

SCENARIO(peer_copy) {
    start();
    CU(cuMemcpyPeerAsync(8192, context, 4096, context, 77, left));
}

// So many kernels of so many milliseconds, each after so many milliseconds of nothing.
SCENARIO(timed) {
    start();
    launch(behind);
    for (long i = 0; i < number(0); i++) {
        usleep(1000 * number(2));
        launch(tiny, 1, number(1) * MS);
        CU(cuStreamSynchronize(left));
    }
}

SCENARIO(kill_later) {
    start();
    launch(tiny, 1000);
    CU(cuStreamSynchronize(left));
    usleep(200000);
    raise(SIGKILL);
}

// It dies with its queue full, after so many kernels and then so many replays of a graph of 9 and a fill.
SCENARIO(kill_busy) {
    start();
    CUgraphExec graph = make_graph(9, MS / 10);
    // A device queues about a thousand launches, which must outlast the sleep.
    launch(tiny, number(0), MS / 2);
    for (long i = 0; i < number(1); i++) CU(cuGraphLaunch(graph, left));
    usleep(150000);
    raise(SIGKILL);
}

SCENARIO(hang) {
    start();
    Range step("step");
    launch(tiny, 1000);
    {
        Range range("solve");
        launch(stuck, 1, 60000 * MS);
    }
    launch(behind, 5);
    say("launched");
    CU(cuStreamSynchronize(left));
}

// The other stream's work ends, but its records lie behind one that does not.
SCENARIO(hang_beside) {
    start();
    launch(stuck, 1, 60000 * MS);
    launch(tiny, 3, 0, right);
    CU(cuStreamSynchronize(right));
    usleep(300000);
    raise(SIGKILL);
}

SCENARIO(fault) {
    start();
    launch(tiny, 998);
    launch(tiny, 1, 20 * MS);
    Range range("solve");
    launch(crash);
    launch(behind);
    CHECK(cuStreamSynchronize(left) != CUDA_SUCCESS);
    CHECK(try_launch(tiny, 0) != CUDA_SUCCESS);
    exit(3);
}

SCENARIO(no_wait) {
    start();
    launch(tiny, 3, MS);
    launch(stuck, 1, 2000 * MS);
}

// So many replays of so many kernels and a fill. It prints its memory.
SCENARIO(graphs) {
    start();
    CUgraphExec graph = make_graph(number(1));
    for (long i = 1; i <= number(0); i++) {
        Range range("replay");
        CU(cuGraphLaunch(graph, left));
        if (i % 16 == 0 || i == number(0)) CU(cuStreamSynchronize(left));
        say_memory(i, number(0));
    }
}

// So many kernels, with so many different grids. It prints its memory, and then the time.
SCENARIO(many) {
    start();
    uint64_t ns = 0;
    void *argument = &ns;
    for (long i = 1; i <= number(0); i++) {
        CU(cuLaunchKernel(tiny, 1 + i % number(1), 1, 1, 1, 1, 1, 0, left, &argument, nullptr));
        if (i % 1000 == 0 || i == number(0)) CU(cuStreamSynchronize(left));
        say_memory(i, number(0));
    }
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    printf("%ld.%09ld\n", time.tv_sec, time.tv_nsec);
}

SCENARIO(pauses) {
    start();
    CUgraphExec graph = make_graph(3);
    for (int i = 0; i < 100; i++) {
        launch(behind, 2);
        CU(cuGraphLaunch(graph, left));
        CU(cuProfilerStart());
        launch(scale);
        CU(cuGraphLaunch(graph, left));
        CU(cuProfilerStop());
    }
    CU(cuStreamSynchronize(left));
}

// For each line of input it launches ten kernels, waits, and answers.
SCENARIO(on_request) {
    start();
    for (char line[8]; say("ready"), fgets(line, sizeof line, stdin);) {
        launch(tiny, 10);
        CU(cuStreamSynchronize(left));
    }
}

// Two workers use the GPU and skip their exit handlers. A third is forked later, and leaves the GPU alone.
SCENARIO(forks) {
    for (int worker = 0; worker < 3; worker++) {
        if (worker == 2) start(), launch(behind, 5);
        if (fork() == 0) {
            if (worker == 2) exit(0);
            start();
            launch(tiny, 10);
            CU(cuStreamSynchronize(left));
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;) CHECK(status == 0);
    CU(cuStreamSynchronize(left));
}

// As PyTorch does it: the caller waits, and a thread with this name launches.
SCENARIO(autograd) {
    start();
    Range step("step");
    launch(tiny);
    for (const char *name : {"pt_autograd_0", "loader"}) {
        Range range(name[0] == 'p' ? "backward" : "other");
        std::thread([=] {
            pthread_setname_np(pthread_self(), name);
            CU(cuCtxSetCurrent(context));
            usleep(20000);
            launch(name[0] == 'p' ? scale : behind, 2, MS);
        }).join();
    }
    CU(cuStreamSynchronize(left));
}

// It becomes the subscriber of the CUPTI at this path, before the driver starts.
SCENARIO(other_tool) {
    void *subscriber;
    auto subscribe = (int (*)(void **, void (*)(), void *))dlsym(dlopen(arguments[0], RTLD_NOW), "cuptiSubscribe");
    CHECK(subscribe(&subscriber, [] {}, nullptr) == 0);
    basic();
}

SCENARIO(needs_no_gpu) {
    Range range("on the host");
    printf("%d\n", cuInit(0));
}
