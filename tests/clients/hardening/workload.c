/* A short job with ranges, tasks, new names, threads and a fork, for any interface to annotate.
 *
 * It is a library of its own, so that a Rust program's system calls are all rangemark's, and so that `faults.c` can
 * tell. It prints whatever an annotation could have changed, and ends with status 5. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Calls `inside` within a range, or within a task. */
typedef void Annotate(const char *name, void (*inside)(void));

static Annotate *range, *task;
static int errno_changes;

static void nothing(void) {}

static void repeat(Annotate *annotate, const char *name, int count) {
    while (count--) {
        errno = EDOM;
        annotate(name, nothing);
        errno_changes += errno != EDOM;
    }
}

static void *on_thread(void *unused) {
    repeat(range, "thread", 500), repeat(task, "thread task", 3);
    return NULL;
}

/* One thread at a time, so that every run makes the same calls in the same order. A thread that has been joined
 * still counts against the limit on processes for a moment, so a refusal is tried again. */
static void threads_and_fork(void) {
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        while (pthread_create(&thread, NULL, on_thread, NULL) != 0) sched_yield();
        pthread_join(thread, NULL);
    }
    pid_t child;
    while ((child = fork()) < 0) sched_yield();
    if (child == 0) {
        repeat(range, "child", 10), repeat(task, "child task", 1);
        exit(errno_changes ? 1 : 6);
    }
    int status;
    waitpid(child, &status, 0);
    printf("the child's status is %#x\n", status);
}

int run_workload(Annotate *with_range, Annotate *with_task) {
    range = with_range, task = with_task;
    /* Enough to outgrow a thread's first buffers, and to go round the smallest flight recorder. */
    repeat(range, "bulk", 15000);
    range("outer", threads_and_fork);
    for (char name[] = "name a"; name[5] <= 'e'; name[5]++) repeat(range, name, 1);
    repeat(task, "task", 10);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("errno changed %d times; %s signal is blocked\n", errno_changes, sigisemptyset(&blocked) ? "no" : "a");
    return 5;
}
