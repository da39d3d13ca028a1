/* The stand-in profilers append one line per call to NAME.log in the working folder. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int log_file = -1;

static void log_open(const char *name) { log_file = open(name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600); }

__attribute__((format(printf, 1, 2))) static void log_line(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    if (length > (int)sizeof line - 2) length = sizeof line - 2;
    line[length] = '\n';
    if (write(log_file, line, length + 1) < 0) abort();
    errno = EDOM; /* A real tool is free to do this, and the program must not see it. */
}

/* As harsh as the harshest real tool. */
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "misuse: %s\n", #condition), abort()))
