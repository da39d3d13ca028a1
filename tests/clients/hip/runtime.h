// What a program can ask of the stand-in HIP runtime.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void standin_start(void);
// The kernel starts `delay_ns` after a moment shared by all. With a length of 0 it is reported with no times.
void standin_launch(const char *kernel, uint64_t stream, int64_t delay_ns, int64_t length_ns);
// The copy takes a nanosecond for 8 bytes.
void standin_copy(bool to_device, uint64_t bytes, uint64_t stream);
void standin_call(const char *name, uint64_t result);
void standin_synchronize(void);

#ifdef __cplusplus
}
#endif
