/* A marker with the time of the start, given in the middle of many blocks of ranges. */
#include <ittnotify.h>

int main(void) {
    __itt_domain *domain = __itt_domain_create("app");
    __itt_string_handle *work = __itt_string_handle_create("work");
    __itt_timestamp start = __itt_get_timestamp();
    for (int index = 0; index < 400000; index++) {
        if (index == 200000)
            __itt_marker_ex(domain, 0, start, __itt_null, __itt_string_handle_create("late"), __itt_scope_task);
        __itt_task_begin(domain, __itt_null, __itt_null, work);
        __itt_task_end(domain);
    }
}
