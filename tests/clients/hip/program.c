// A HIP program for the stand-in runtime. Its argument chooses what goes wrong.
#define _GNU_SOURCE
#include "runtime.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static void push(const char *name) { ((int (*)(const char *))dlsym(RTLD_DEFAULT, "roctxRangePushA"))(name); }
static void pop(void) { ((int (*)(void))dlsym(RTLD_DEFAULT, "roctxRangePop"))(); }

int main(int argc, char **argv) {
    const char *trouble = argc > 1 ? argv[1] : "";
    standin_start();
    push("upload");
    standin_copy(true, 1 << 20, 1);
    pop();
    push("left");
    standin_launch("_Z5scalePfi", 1, 0, 3000000);
    pop();
    push("right");
    standin_launch("fill", 2, 1000000, 4000000);
    standin_copy(false, 4096, 0);
    pop();
    if (!strcmp(trouble, "lanes")) standin_launch("early", 1, 2000000, 2000000);
    if (!strcmp(trouble, "odd")) {
        standin_launch("reversed", 1, 6000000, -500);
        standin_launch("timeless", 1, 0, 0);
        standin_call("hipMalloc", 2);
        standin_call("hipStreamQuery", 600);
        standin_call("hipGetErrorString", 0x7f0012345678);
        standin_call("__hipRegisterFatBinary", 0x7f0012345678);
    }
    standin_synchronize();
    if (!strcmp(trouble, "odd")) standin_launch("abandoned", 1, 0, 1000);
    if (!strcmp(trouble, "kill")) raise(SIGKILL);
    puts("done");
}
