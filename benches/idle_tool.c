/* An ITT collector that does nothing with a task, so that only the sender's cost is left. */
#include <string.h>

#include "ittnotify_config.h"

static __itt_domain domain = {.flags = 1};
static __itt_string_handle handle;

static void *make_domain(void) { return &domain; }
static void *make_handle(void) { return &handle; }
static void nothing(void) {}

void __itt_api_init(__itt_global *global, __itt_group_id groups) {
    for (__itt_api_info *slot = global->api_list_ptr; slot->name; slot++) {
        if (!strcmp(slot->name, "__itt_domain_create")) *slot->func_ptr = make_domain;
        else if (!strcmp(slot->name, "__itt_string_handle_create")) *slot->func_ptr = make_handle;
        else *slot->func_ptr = strncmp(slot->name, "__itt_task_", 11) ? slot->null_func : nothing;
    }
}
