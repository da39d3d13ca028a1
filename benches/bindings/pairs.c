/* Empty ranges through rangemark.h: pairs CASE COUNT. It prints their nanoseconds, as the Rust contenders do. */
#include <rangemark.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WARM_UP 20000

#define LOOP(...) \
    for (long index = 0; index < count; index++) { \
        __VA_ARGS__; \
        __asm__ volatile("" ::: "memory"); \
    }

static void run(const char *name, long count) {
    static const char *volatile text = "step";
    if (strcmp(name, "scope") == 0) LOOP(RANGEMARK_SCOPE("step"))
    if (strcmp(name, "push") == 0) LOOP(rangemark_push("step"); rangemark_pop())
    if (strcmp(name, "text") == 0) LOOP(RANGEMARK_SCOPE(text))
    if (strcmp(name, "arguments") == 0) LOOP(RANGEMARK_SCOPE("step", rangemark_uint("index", index), rangemark_uint("size", 64)))
    if (strcmp(name, "task") == 0) LOOP(rangemark_task task = rangemark_task_begin("step"); rangemark_task_end(&task))
}

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    run(words[1], WARM_UP);
    const long start = now_ns();
    run(words[1], atol(words[2]));
    printf("%ld\n", now_ns() - start);
}
