/* Kernels and copies on the stand-in HIP runtime: enough to make the tracer's tables grow. */
#include "../hip/runtime.h"

#include <stdio.h>

/* The runtime starts work 0.2 s after the first launch, unless it is delayed by less than nothing. */
static const int64_t AT_ONCE = -200000000;

int main(void) {
    static const char *kernels[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    standin_start();
    for (int i = 0; i < 100; i++) standin_launch(kernels[i % 9], 1, AT_ONCE, 1000), standin_copy(i % 2, 64, 1);
    standin_call("hipMalloc", 2);
    standin_synchronize();
    puts("done");
    return 5;
}
