// Debian's TBB has an old static part, and this program a new one. Both make handles before the collector loads.
#include <ittnotify.h>
#include <tbb/parallel_for.h>

int main() {
    __itt_domain *domain = __itt_domain_create("program");
    __itt_string_handle *name = __itt_string_handle_create("round");
    for (int round = 0; round < 10; round++) {
        __itt_task_begin(domain, __itt_null, __itt_null, name);
        tbb::parallel_for(0, 2000, [](int) {
            for (volatile int spin = 0; spin < 200;) spin = spin + 1;
        });
        __itt_task_end(domain);
    }
}
