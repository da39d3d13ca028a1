/* Code whose time goes to known places. It is built with -O2 and no frame pointers, and annotated with roctx. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "../scenario.h"

extern "C" int roctxRangePushA(const char *);
extern "C" int roctxRangePop(void);

#define NOINLINE __attribute__((noipa))

static volatile unsigned long sink;

struct Range {
    explicit Range(const char *name) { roctxRangePushA(name); }
    ~Range() { roctxRangePop(); }
};

static long cpu_ms() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

namespace mesh {

static inline __attribute__((always_inline)) void churn(long rounds) {
    for (long i = 0; i < rounds; i++) sink = sink * 31 + i; /* the hot line */
}

NOINLINE void refine(int weight) { churn(weight * 100000L); }
NOINLINE void smooth(int weight) { churn(weight * 100000L); }

/* Three quarters go to one function. */
NOINLINE void work(long ms) {
    for (long end = cpu_ms() + ms; cpu_ms() < end;) refine(3), smooth(1);
}

}  // namespace mesh

SCENARIO(hot) {
    Range outer("outer");
    Range inner("solve");
    mesh::work(number(0));
}

SCENARIO(bare) { mesh::work(number(0)); }

static int ends[2];

NOINLINE static void await_reply() {
    char byte;
    CHECK(read(ends[0], &byte, 1) == 1);
}

/* Its frame has a size that only the frame pointer tells. */
NOINLINE static void with_buffer(long size) {
    volatile char *buffer = (char *)alloca(size);
    buffer[0] = 0;
    await_reply();
    sink = buffer[0];
}

static void *reply(void *) {
    prctl(PR_SET_NAME, "replier");
    mesh::work(400);
    CHECK(write(ends[1], "", 1) == 1);
    return NULL;
}

SCENARIO(waits) {
    pthread_t thread;
    CHECK(pipe(ends) == 0 && pthread_create(&thread, NULL, reply, NULL) == 0);
    Range range("receive");
    with_buffer(200);
    pthread_join(thread, NULL);
}

SCENARIO(hangs) {
    CHECK(pipe(ends) == 0);
    {
        Range range("before");
        mesh::work(200);
    }
    Range range("stuck");
    puts("stuck");
    fflush(stdout);
    await_reply();
}

/* A fork that annotates, and one that runs this program again with no annotation. */
SCENARIO(family) {
    if (fork() == 0) {
        roctxRangePushA("forked");
        mesh::work(200);
        roctxRangePop();
        _exit(0);
    }
    if (fork() == 0) execl(arguments[-2], arguments[-2], "bare", "200", (char *)NULL);
    Range range("parent");
    while (wait(NULL) > 0) {}
}

SCENARIO(faults) {
    Range range("faults");
    for (long end = cpu_ms() + 600; cpu_ms() < end;) {
        void *memory = mmap(NULL, 1 << 22, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        munmap(memory, 1 << 22);
    }
}

/* Two libraries in turn, which get the same addresses. */
SCENARIO(plugins) {
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        CHECK(library);
        Range range(i ? "second" : "first");
        for (long end = cpu_ms() + 200; cpu_ms() < end;) ((void (*)())dlsym(library, "run"))();
        dlclose(library);
    }
}

NOINLINE static void descend(long depth) {
    volatile char ballast[1000] = {};
    if (depth) descend(depth - 1); else mesh::work(200);
    sink = ballast[0];
}

SCENARIO(deep) { descend(100); }

NOINLINE static void left(unsigned long path, int depth);
NOINLINE static void right(unsigned long path, int depth);
#define BRANCH(name)                                                                   \
    static void name(unsigned long path, int depth) {                                  \
        if (depth) (path & 1 ? left : right)(path >> 1, depth - 1); else mesh::refine(1); \
        sink = depth;                                                                  \
    }
BRANCH(left)
BRANCH(right)

/* Nearly every sample has a stack of its own. */
SCENARIO(branches) {
    for (long end = cpu_ms() + number(0); cpu_ms() < end;) {
        Range range("branch");
        left(random() << 31 | random(), 60);
    }
}

static void *nap(void *) { return usleep(number(1) * 1000), nullptr; }

SCENARIO(crowd) { on_threads(number(0), nap); }

SCENARIO(private_memory) {
    prctl(PR_SET_DUMPABLE, 0);
    usleep(400000);
}
