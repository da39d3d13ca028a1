/* One thread annotates in a library's constructor, and so holds the loader's lock, just after another
 * has begun rangemark's start-up, which needs that lock. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <unistd.h>

uint64_t plugin_entry(uint64_t n);
extern sem_t lock_is_held;

#ifdef LIBRARY
__attribute__((constructor)) static void load(void) {
    sem_post(&lock_is_held);
    usleep(200000);
    plugin_entry(1);
}
#else
sem_t lock_is_held;

static void *load(void *path) { return dlopen(path, RTLD_NOW); }

int main(int argc, char **argv) {
    pthread_t loader;
    void *library;
    sem_init(&lock_is_held, 0, 0);
    pthread_create(&loader, NULL, load, argv[1]);
    sem_wait(&lock_is_held);
    plugin_entry(2);
    pthread_join(loader, &library);
    return !library;
}
#endif
