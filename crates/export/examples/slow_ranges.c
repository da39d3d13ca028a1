/* An export plugin that lists whatever took at least a millisecond.
 *
 *     cc -shared -fPIC -I ../include slow_ranges.c -o libslow_ranges.so
 *     rangemark export --plugin ./libslow_ranges.so -o slow.txt
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "rangemark_plugin.h"

uint32_t rangemark_plugin_version(void) { return RANGEMARK_PLUGIN_VERSION; }

const char *rangemark_plugin_initialize(const char *output, void **state) {
    /* "x" refuses to overwrite. */
    *state = output && strcmp(output, "-") != 0 ? fopen(output, "wx") : stdout;
    return *state ? NULL : strerror(errno);
}

const char *rangemark_plugin_write(void *state, const rangemark_event *events, size_t count) {
    for (const rangemark_event *event = events; event < events + count; event++) {
        uint64_t ns = event->end_ns - event->start_ns;
        if (ns < 1000000)
            continue;
        fprintf(state, "%" PRIu64 "\t%s\t", ns, event->kind);
        /* A name may hold anything, such as a newline or a terminal's escapes. */
        for (const char *letter = event->name; *letter; letter++)
            fputc((unsigned char)*letter < ' ' ? '?' : *letter, state);
        fputc('\n', state);
    }
    return ferror(state) ? strerror(errno) : NULL;
}

const char *rangemark_plugin_finalize(void *state, int complete) {
    (void)complete;
    return (state == stdout ? fflush(state) : fclose(state)) == 0 ? NULL : strerror(errno);
}
