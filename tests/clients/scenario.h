/* A client is a set of functions, and its first argument names the one to run. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), _exit(70)))

static char **arguments;

static struct {
    const char *name;
    void (*run)(void);
} scenarios[64];
static int scenario_count;

#define SCENARIO(function)                                              \
    static void function(void);                                         \
    __attribute__((constructor(101))) static void add_##function(void) { \
        scenarios[scenario_count].name = #function;                     \
        scenarios[scenario_count++].run = function;                     \
    }                                                                   \
    static void function(void)

static inline long number(int index) { return atol(arguments[index]); }

static inline void on_threads(int count, void *(*run)(void *)) {
    pthread_t *threads = (pthread_t *)calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (long i = 0; i < count; i++) CHECK(pthread_create(&threads[i], &small, run, (void *)i) == 0);
    for (long i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    free(threads);
}

int main(int argc, char **argv) {
    arguments = argv + 2;
    for (int i = 0; i < scenario_count; i++)
        if (argc > 1 && strcmp(argv[1], scenarios[i].name) == 0) return scenarios[i].run(), 0;
    fprintf(stderr, "no such scenario\n");
    return 64;
}
