/* An ITT collector on Intel's own headers, for the calls that Intel's reference collector leaves out. */
#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>
#include <ittnotify_config.h>
#include <string.h>

#include "log.h"

static _Thread_local int depth;

void __itt_api_init(__itt_global *client, __itt_group_id groups) {
    log_open("itt.log");
    for (__itt_api_info *api = client->api_list_ptr; api->name; api++) {
        void *ours = dlsym(client->lib, api->name);
        *api->func_ptr = ours ? ours : api->null_func;
    }
}

/* The domain `muted` is switched off. */
__itt_domain *__itt_domain_create(const char *name) {
    __itt_domain *domain = calloc(1, sizeof *domain);
    *domain = (__itt_domain){.flags = strcmp(name, "muted") != 0, .nameA = strdup(name)};
    return domain;
}

__itt_string_handle *__itt_string_handle_create(const char *name) {
    __itt_string_handle *handle = calloc(1, sizeof *handle);
    handle->strA = strdup(name);
    return handle;
}

void __itt_task_begin(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    REQUIRE(++depth > 0);
    if (parent.d1) log_line("push %s/%s in %llu", domain->nameA, name->strA, parent.d2);
    else log_line("push %s/%s", domain->nameA, name->strA);
}

void __itt_task_end(const __itt_domain *domain) {
    REQUIRE(depth-- > 0);
    log_line("pop %s", domain->nameA);
}

void __itt_task_begin_overlapped(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    log_line("start %llu %s/%s", id.d2, domain->nameA, name->strA);
}

void __itt_task_end_overlapped(const __itt_domain *domain, __itt_id id) {
    log_line("stop %llu %s", id.d2, domain->nameA);
}

void __itt_marker(const __itt_domain *domain, __itt_id id, __itt_string_handle *name, __itt_scope scope) {
    REQUIRE(scope == __itt_scope_track);
    log_line("mark %s/%s", domain->nameA, name->strA);
}

static void log_number(const char *what, const char *name, __itt_metadata_type type, const void *value) {
    if (type == __itt_metadata_u64) log_line("%s %s u%lu", what, name, *(const uint64_t *)value);
    if (type == __itt_metadata_s64) log_line("%s %s i%ld", what, name, *(const int64_t *)value);
    if (type == __itt_metadata_double) log_line("%s %s f%g", what, name, *(const double *)value);
}

void __itt_metadata_add(const __itt_domain *domain, __itt_id id, __itt_string_handle *key, __itt_metadata_type type,
                        size_t count, void *data) {
    REQUIRE(count == 1);
    log_number(id.d1 ? "task-arg" : "arg", key->strA, type, data);
}

void __itt_metadata_str_add(const __itt_domain *domain, __itt_id id, __itt_string_handle *key, const char *text,
                            size_t length) {
    REQUIRE(strlen(text) == length);
    log_line("arg %s %s", key->strA, text);
}

__itt_counter __itt_counter_create_typed(const char *name, const char *domain, __itt_metadata_type type) {
    __itt_counter_info_t *counter = calloc(1, sizeof *counter);
    *counter = (__itt_counter_info_t){.nameA = strdup(name), .type = type};
    return (__itt_counter)counter;
}

void __itt_counter_set_value(__itt_counter handle, void *value) {
    __itt_counter_info_t *counter = (__itt_counter_info_t *)handle;
    log_number("counter", counter->nameA, counter->type, value);
}

void __itt_thread_set_name(const char *name) { log_line("thread %s", name); }
void __itt_pause(void) { log_line("pause"); }
void __itt_resume(void) { log_line("resume"); }
