/* A library to preload that lowers one resource limit just before `main`: LIMIT is the resource's number and a value.
 *
 * Whatever a tracer takes, the program cannot have. So that the limit falls on the tracer alone, the program first
 * gets the heap and the thread stacks that it will need, and a limit on memory counts from what is then in use.
 * LIMIT_AFTER_LOADING lists libraries that the program would load later.
 * With LIMIT_AS_USER the process takes that user id, since root is exempt from some limits. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HEAP_BYTES = 4 << 20, STACK_BYTES = 256 << 10, THREADS = 6 };

static void *idle(void *unused) { return NULL; }

/* glibc keeps the freed block, and the stacks of the joined threads. */
static void reserve_memory(void) {
    mallopt(M_ARENA_MAX, 1), mallopt(M_MMAP_MAX, 0), mallopt(M_TRIM_THRESHOLD, 2 * HEAP_BYTES);
    void *volatile block = malloc(HEAP_BYTES);
    free(block);
    pthread_attr_t small;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, STACK_BYTES), pthread_setattr_default_np(&small);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, idle, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static rlim_t in_use(int resource) {
    unsigned long all, data;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%lu %*u %*u %*u %*u %lu", &all, &data) != 2) abort();
    fclose(file);
    return (resource == RLIMIT_AS ? all : resource == RLIMIT_DATA ? data : 0) * getpagesize();
}

__attribute__((constructor)) static void lower_limit(void) {
    int resource;
    rlim_t value;
    if (sscanf(getenv("LIMIT"), "%d %lu", &resource, &value) != 2) abort();
    char *libraries = strdup(getenv("LIMIT_AFTER_LOADING") ?: "");
    for (char *library; (library = strsep(&libraries, ":"));)
        if (*library && !dlopen(library, RTLD_LAZY)) abort();
    if (resource == RLIMIT_AS || resource == RLIMIT_DATA || resource == RLIMIT_MEMLOCK) reserve_memory();
    value += in_use(resource);
    const char *user = getenv("LIMIT_AS_USER");
    if (user && (setuid(atoi(user)) != 0 || prctl(PR_SET_DUMPABLE, 1) != 0)) abort();
    if (resource == RLIMIT_MEMLOCK && mlockall(MCL_FUTURE | MCL_ONFAULT) != 0) abort();
    if (setrlimit(resource, &(struct rlimit){value, value}) != 0) abort();
}
