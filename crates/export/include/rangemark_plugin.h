/* The interface of a `rangemark export --plugin` library. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * A plugin defines the four functions below. They are called on one thread: version, initialize, write any
 * number of times, and finalize. The last three return NULL, or a message that fails the export and stays
 * valid until the next call. Text is UTF-8. What a call is given is valid only until it returns. */
#ifndef RANGEMARK_PLUGIN_H
#define RANGEMARK_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RANGEMARK_PLUGIN_VERSION 1

/* A row of the event table. */
typedef struct rangemark_event {
    const char *kind; /* "range", "task", "frame", "mark", "counter", "api", "kernel", "copy", "device_range" */
    const char *source;
    const char *name;
    const char *domain;
    const char *host;
    const char *args;   /* a JSON object, or NULL */
    const char *device; /* NULL unless it is device work */
    const char *queue;  /* likewise */
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t id;
    uint64_t parent; /* 0 if it has none */
    uint64_t task;   /* likewise */
    double value;    /* a counter's; otherwise NaN */
    uint32_t pid;
    uint32_t tid;
    int32_t rank; /* -1 if it has none */
    uint32_t unfinished;
} rangemark_event;

#ifdef _WIN32
#define RANGEMARK_PLUGIN_EXPORT __declspec(dllexport)
#else
#define RANGEMARK_PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

/* Returns RANGEMARK_PLUGIN_VERSION. */
RANGEMARK_PLUGIN_EXPORT uint32_t rangemark_plugin_version(void);

/* `output` is the path given with -o, or NULL. What is stored in `*state` is passed to the other calls. */
RANGEMARK_PLUGIN_EXPORT const char *rangemark_plugin_initialize(const char *output, void **state);

/* Takes a batch of at least one event. Events come in no set order. */
RANGEMARK_PLUGIN_EXPORT const char *rangemark_plugin_write(void *state, const rangemark_event *events, size_t count);

/* Called once if initialize succeeded. `complete` is 0 if the export failed before the last event. */
RANGEMARK_PLUGIN_EXPORT const char *rangemark_plugin_finalize(void *state, int complete);

#ifdef __cplusplus
}
#endif

#endif
