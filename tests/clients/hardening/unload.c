/* Unloads a library that has recorded on a thread which ends only afterwards. */
#include <dlfcn.h>

#include "../scenario.h"

static void *use_and_unload(void *unused) {
    void *library = dlopen(arguments[0], RTLD_NOW);
    CHECK(library != NULL);
    ((void (*)(void))dlsym(library, "in_library"))();
    CHECK(dlclose(library) == 0);
    return NULL;
}

SCENARIO(unload) {
    for (int round = 0; round < 3; round++) on_threads(1, use_and_unload);
    if (fork() == 0) exit(0);
}
