/* ITT's wide calls, on handles from before the collector was loaded and from after. Built with UNICODE. */
#include <ittnotify.h>

static void annotate(__itt_domain *domain, __itt_string_handle *name, __itt_counter counter) {
    __itt_task_begin(domain, __itt_null, __itt_null, name);
    __itt_metadata_str_add(domain, __itt_null, __itt_string_handle_create(L"ключ"), L"漢😀 and no more", 3);
    __itt_formatted_metadata_add(domain, __itt_string_handle_createA("sizes: %ld %.1f %s %ls %lld"), -1L, 2.5,
                                 "narrow", L"широкий", 1LL << 40);
    __itt_counter_inc(counter);
    __itt_task_end(domain);
}

int main(void) {
    annotate(__itt_domain_create(L"ранний"), __itt_string_handle_create(L"early 😀"),
             __itt_counter_create(L"счёт", L"ранний"));
    __itt_thread_set_name(L"главный");
    __itt_domain *late = __itt_domain_create(L"поздний");
    annotate(late, __itt_string_handle_create(L"late 😀"), __itt_counter_create_v3(late, L"счёт", __itt_metadata_u64));
    __itt_event_start(__itt_event_create(L"событие and no more", 7));
    return 0;
}
