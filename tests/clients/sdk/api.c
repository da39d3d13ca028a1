/* Every annotation of rangemark.h. It compiles as C99 and as C++11, and `main` takes the name of a scenario. */
#include <rangemark.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int evaluated;
static rangemark_link to_request;

static void *worker(void *task) {
    {
        RANGEMARK_GUARD(rangemark_task_enter((rangemark_task *)task));
        rangemark_mark("on the task");
    }
    rangemark_task_end((rangemark_task *)task);
    {
        RANGEMARK_GUARD(rangemark_link_enter(to_request));
        RANGEMARK_SCOPE("linked");
    }
    return NULL;
}

static void every_kind(void) {
    RANGEMARK_SCOPE("request", rangemark_int("evaluated", ++evaluated));
    const int rows = 3;
    pthread_t thread;
    rangemark_task job;
    rangemark_push_in("db", "query", rangemark_uint("rows", rows), rangemark_text("table", "users"));
    rangemark_mark_in("db", "hit", rangemark_float("share", 0.5), rangemark_bool("cached", rows));
    rangemark_pop();
    job = rangemark_task_begin("job", rangemark_int("priority", -1));
    to_request = rangemark_take_link();
    pthread_create(&thread, NULL, worker, &job);
    pthread_join(thread, NULL);
    rangemark_counter("depth", 7);
    rangemark_counter("load", 0.25f);
}

/* Each inlined copy shares one site, which must not keep the first name. */
static inline void named(const char *name) { RANGEMARK_SCOPE(name); }

static void names(void) {
    static char buffer[16];
    int index;
    named("first");
    named("second");
    for (index = 0; index < 2; index++) {
        snprintf(buffer, sizeof buffer, "layer %d", index);
        rangemark_push(buffer);
        rangemark_pop();
        rangemark_mark(index ? "odd" : "even");
    }
    RANGEMARK_SCOPE(__func__);
#ifdef _OPENMP
#pragma omp parallel default(none) num_threads(1)
    { RANGEMARK_SCOPE("in OpenMP", rangemark_int("threads", 1)); }
#endif
}

static void out_of_order(void) {
    const rangemark_range older = rangemark_begin("older");
    rangemark_push("pushed");
    rangemark_end(older);
    {
        RANGEMARK_SCOPE("scope");
        rangemark_pop();
    }
}

static void paused(void) {
    rangemark_push("kept");
    rangemark_pause();
    printf("%d", rangemark_enabled());
    rangemark_push("left out");
    rangemark_resume();
    printf("%d ", rangemark_enabled());
    rangemark_pop();
    rangemark_mark("still inside");
    rangemark_pop();
}

static void misuse(void) {
    const char *nothing = getenv("NO SUCH VARIABLE");
    rangemark_range range;
    rangemark_task task;
    rangemark_pop();
    range = rangemark_begin("ended twice");
    task = rangemark_task_begin("task");
    rangemark_end(range);
    rangemark_end(range);
    rangemark_task_end(&task);
    rangemark_task_end(&task);
    rangemark_end(rangemark_task_enter(&task));
    rangemark_task_end((rangemark_task *)(void *)(uintptr_t)nothing);
    rangemark_push(nothing, rangemark_text(nothing, nothing));
    rangemark_pop();
}

static void deep(void) {
    int depth;
    rangemark_push("outer");
    for (depth = 0; depth < 1100; depth++) rangemark_push("deep");
    for (depth = 0; depth < 1100; depth++) rangemark_pop();
    rangemark_mark("in outer");
    rangemark_pop();
}

static void forked(void) {
    rangemark_push("parent");
    if (fork() == 0) {
        rangemark_push("child");
        rangemark_pop();
        rangemark_pop();
        _exit(0);
    }
    wait(NULL);
    rangemark_pop();
}

static void snapshot(void) {
    rangemark_mark("before");
    rangemark_snapshot("asked for");
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"every-kind", every_kind}, {"names", names}, {"out-of-order", out_of_order}, {"pause", paused},
        {"misuse", misuse},         {"deep", deep},   {"fork", forked},               {"snapshot", snapshot},
    };
    const int errno_at_start = errno;
    size_t index;
    for (index = 0; count > 1 && index < sizeof scenarios / sizeof *scenarios; index++)
        if (strcmp(words[1], scenarios[index].name) == 0) scenarios[index].run();
    printf("evaluated %d, errno %d\n", evaluated, errno_at_start);
    return 0;
}
