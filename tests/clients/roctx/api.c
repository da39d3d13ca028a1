/* A program linked to roctx. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <roctracer/roctx.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../scenario.h"

/* The newer library's additions, whose header no package carries. */
int roctxGetThreadId(uint64_t *id);
int roctxProfilerPause(uint64_t thread);
int roctxProfilerResume(uint64_t thread);
int roctxNameOsThread(const char *name);
int roctxNameHsaAgent(const char *name, const void *agent);
int roctxNameHipDevice(const char *name, int device);
int roctxNameHipStream(const char *name, const void *stream);
void roctxRegisterTracerCallback(int (*callback)(uint32_t, uint32_t, void *));

static void ranges(const char *name, long count) {
    while (count--) roctxRangePushA(name), roctxRangePop();
}

static void *stop_first(void *unused) {
    CHECK(roctxRangePushA("other thread") == 0 && roctxRangePop() == 0);
    roctxRangeStop(1);
    return NULL;
}

SCENARIO(shared) {
    CHECK(roctxRangePushA("outer") == 0 && roctxRangePushA("inner") == 1);
    roctxMarkA("mark");
    CHECK(roctxRangePop() == 1);
    CHECK(roctxRangeStartA("first") == 1 && roctxRangeStartA("second") == 2);
    CHECK(roctxRangePop() == 0);
    on_threads(1, stop_first);
    roctxRangeStop(2);
    CHECK(roctx_version_major() == 4 && roctx_version_minor() == 1);
}

SCENARIO(newer) {
    uint64_t id = 0;
    CHECK(roctxGetThreadId(&id) == 0 && id == (uint64_t)gettid() && roctxGetThreadId(NULL) != 0);
    CHECK(roctxNameOsThread("named") == 0 && roctxNameHsaAgent("agent", NULL) == 0);
    CHECK(roctxNameHipDevice("device", 0) == 0 && roctxNameHipStream("stream", NULL) == 0);
    roctxRangePushA("A");
    CHECK(roctxProfilerPause(0) == 0 && roctxProfilerPause(0) == 0);
    roctxRangePushA("B");
    uint64_t hidden = roctxRangeStartA("hidden");
    CHECK(roctxProfilerResume(0) == 0);
    roctxRangeStop(hidden);
    CHECK(roctxRangePop() == 1);
    ranges("C", 1);
    roctxMarkA("last");
    CHECK(roctxRangePop() == 0);
}

SCENARIO(by_name) {
    for (char **name = arguments; *name; name++) {
        int (*push)(const char *) = dlsym(dlopen(*name, RTLD_NOW), "roctxRangePushA");
        CHECK(push != NULL && push(*name) == name - arguments);
    }
    while (roctxRangePop() > 0) continue;
}

static int print_call(uint32_t domain, uint32_t operation, void *data) {
    struct {
        const char *message;
        uint64_t id;
    } *call = data;
    return printf("%u %u %s %lu\n", domain, operation, call->message, call->id);
}

/* As rocprof does. */
SCENARIO(legacy_profiler) {
    void (*attach)(void *) = dlsym(dlopen("libroctx64.so.4", RTLD_NOW | RTLD_NOLOAD), "roctxRegisterTracerCallback");
    attach(print_call);
    roctxMarkA("m"), ranges("r", 1), roctxRangeStop(roctxRangeStartA("s"));
}

SCENARIO(sleeps) {
    for (const char *name = "A\0B\0C\0"; *name; name += 2) roctxRangePushA(name), usleep(20000);
    while (roctxRangePop() > 0) continue;
}

SCENARIO(worker) { ranges("work", 1000); }

SCENARIO(workers) {
    roctxRangePushA("parent");
    for (int i = 0; i < 6; i++) {
        if (fork() != 0) continue;
        if (i >= 4) execl("/proc/self/exe", "api", "worker", NULL);
        worker();
        roctxRangePop();
        _exit(0);
    }
    for (int status; wait(&status) > 0;) CHECK(status == 0);
    roctxRangePop();
}

/* Both say that they are ready, and the child leaves when its parent has. */
SCENARIO(interrupted) {
    int parent_lives[2];
    char byte;
    CHECK(pipe(parent_lives) == 0);
    int is_child = fork() == 0;
    signal(SIGINT, is_child ? SIG_IGN : SIG_DFL);
    roctxRangePushA("open");
    ranges("done", 100);
    CHECK(write(1, "r", 1) == 1);
    if (is_child) {
        close(parent_lives[1]);
        _exit(read(parent_lives[0], &byte, 1));
    }
    CHECK(read(0, &byte, 1) >= 0);
    _exit(3);
}

static void *many(void *unused) {
    ranges("many", number(0));
    return NULL;
}

SCENARIO(eight_threads) { on_threads(8, many); }

SCENARIO(odd_names) {
    char *huge = memset(calloc(1, 1000001), 'x', 1000000), reused[16] = "before";
    const char *names[] = {"\xff", "\"", ",", "\\", "a\nb", "", NULL, huge};
    for (int i = 0; i < 8; i++) ranges(names[i], 1);
    roctxRangePushA(reused);
    strcpy(reused, "after!");
    ranges(reused, 1);
    roctxRangePop();
    free(huge);
}

static void *pop_elsewhere(void *unused) {
    CHECK(roctxRangePop() == -1);
    return NULL;
}

SCENARIO(unmatched) {
    errno = EDOM;
    CHECK(roctxRangePop() == -1 && roctxRangePushA("good") == 0);
    CHECK(errno == EDOM);
    on_threads(1, pop_elsewhere);
    uint64_t id = roctxRangeStartA("stopped twice");
    roctxRangeStop(id), roctxRangeStop(id), roctxRangeStop(0), roctxRangeStop(999);
    roctxMarkA(NULL);
    CHECK(roctxRangePop() == 0);
}

static void *leave_open(void *unused) {
    roctxRangePushA("thread");
    return NULL;
}

SCENARIO(left_open) {
    roctxRangePushA("outer"), roctxRangePushA("inner");
    on_threads(1, leave_open);
    exit(0);
}

static long resident_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Prints by how many KiB the process grew. */
SCENARIO(distinct_names) {
    long before = resident_kib();
    char name[64];
    for (long i = 0; i < number(0); i++) snprintf(name, sizeof name, "request number %ld", i), ranges(name, 1);
    printf("%ld\n", resident_kib() - before);
}

SCENARIO(fields) {
    roctxRangePushA("aten::mm, seq = 1, op_id = 5, sizes = [[2, 3], []]");
    roctxMarkA("XlaPass:#name=dce,program_id=9#");
    roctxRangeStop(roctxRangeStartA("aten::mm, op_id = 6"));
    roctxRangePop();
}
