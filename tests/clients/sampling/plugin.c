/* A library whose time goes to the function that -DNAME names. */
static volatile long sink;

__attribute__((noipa)) static void NAME(void) {
    for (long i = 0; i < 1000000; i++) sink += i;
}

void run(void) {
    NAME();
    sink = 0;
}
