/* A library with its own copy of ITT's static part. */
#include <ittnotify.h>

void library_task(const char *name) {
    __itt_domain *domain = __itt_domain_create("library");
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
    __itt_task_end(domain);
}

void library_pause(void) { __itt_pause(); }
