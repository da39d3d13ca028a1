/* A library with its own copy of ITT's static part. */
#include <ittnotify.h>

void library_task(const char *name) {
    __itt_domain *domain = __itt_domain_create("library");
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
    __itt_task_end(domain);
}

/* Sets up the static part's mutex, and does not load the collector. Threads that race to do that each set it up
 * again, because Intel's compare-and-swap has its arguments the wrong way round, and may then hang. */
void library_prepare(void) { __itt_domain_create("unused"); }

void library_pause(void) { __itt_pause(); }
