/* Put before the stand-in profilers, which are written for Linux, to build them as DLLs. */
#include <stdint.h>
#include <windows.h>

#define O_CLOEXEC O_BINARY
#define gettid GetCurrentThreadId
#define dlsym(library, name) (void *)GetProcAddress(library, name)
