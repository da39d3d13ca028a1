/* A roctx library with a profiler behind it. -DSDK adds the calls of the newer generation. */
#include <stdatomic.h>
#include <stdint.h>

#include "log.h"

#ifdef WITH_AMD_HEADER
#include <roctracer/roctx.h>
#endif

static _Thread_local int depth;
static _Atomic uint64_t last_id;

__attribute__((constructor)) static void load(void) { log_open("roctx.log"); }

void roctxMarkA(const char *message) {
    REQUIRE(message);
    log_line("mark %s", message);
}

int roctxRangePushA(const char *message) {
    REQUIRE(message);
    log_line("push %s", message);
    return depth++;
}

int roctxRangePop(void) {
    REQUIRE(depth > 0);
    log_line("pop");
    return --depth;
}

uint64_t roctxRangeStartA(const char *message) {
    REQUIRE(message);
    uint64_t id = ++last_id;
    log_line("start %lu %s", id, message);
    return id;
}

void roctxRangeStop(uint64_t id) { log_line("stop %lu", id); }

#ifdef SDK
int roctxProfilerPause(uint64_t thread) { return log_line("pause %lu", thread), 0; }
int roctxProfilerResume(uint64_t thread) { return log_line("resume %lu", thread), 0; }
int roctxNameOsThread(const char *name) { return log_line("thread %s", name), 0; }
#endif
