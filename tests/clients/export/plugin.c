/* Prints every field of every event as JSON, or goes wrong as the macros say. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "rangemark_plugin.h"

#ifndef VERSION
#define VERSION RANGEMARK_PLUGIN_VERSION
#endif
#ifndef FAIL
#define FAIL ""
#endif
#define RESULT(call) (strcmp(FAIL, call) == 0 ? "out of ink" : NULL)

static int marker;

uint32_t rangemark_plugin_version(void) { return VERSION; }

const char *rangemark_plugin_initialize(const char *output, void **state) {
    *state = &marker;
    fprintf(stderr, "output: %s\n", output ? output : "none");
    return RESULT("initialize");
}

static void text(const char *key, const char *value) {
    if (value)
        printf("\"%s\":\"%s\",", key, value);
}

const char *rangemark_plugin_write(void *state, const rangemark_event *events, size_t count) {
    for (const rangemark_event *e = events; e < events + count; e++) {
        printf("{");
        text("kind", e->kind), text("source", e->source), text("name", e->name), text("domain", e->domain);
        text("host", e->host), text("device", e->device), text("queue", e->queue);
        if (e->args)
            printf("\"args\":%s,", e->args);
        if (e->value == e->value)
            printf("\"value\":%g,", e->value);
        printf("\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64 ",", e->start_ns, e->end_ns);
        printf("\"id\":%" PRIu64 ",\"parent\":%" PRIu64 ",\"task\":%" PRIu64 ",", e->id, e->parent, e->task);
        printf("\"pid\":%u,\"tid\":%u,\"rank\":%d,\"unfinished\":%u}\n", e->pid, e->tid, e->rank, e->unfinished);
    }
    return state == &marker ? RESULT("write") : "the state was lost";
}

#ifndef NO_FINALIZE
const char *rangemark_plugin_finalize(void *state, int complete) {
    (void)state;
    fprintf(stderr, "complete: %d\n", complete);
    return RESULT("finalize");
}
#endif
