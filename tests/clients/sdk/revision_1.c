/* A client of revision 1 of the binary interface, without the header. Never change it to suit the library. */
#include <dlfcn.h>
#include <stdint.h>

typedef uint64_t word;
typedef struct { const char *start; word length; } string;
typedef struct { string key; word type, bits; const char *text; } argument;
typedef struct { const argument *start; word count; } arguments;
typedef struct { void *cache[2]; string domain, file; uint32_t line, has_fixed_name; } site;
typedef struct { word words[6]; } task;

struct table {
    word revision;
    word (*begin)(site *, string, arguments);
    void (*end)(word);
    void (*push)(site *, string, arguments);
    void (*push_range)(word);
    void (*pop)(void);
    task (*task_begin)(site *, string, arguments);
    word (*task_enter)(const task *);
    void (*task_end)(task *);
    void (*mark)(site *, string, arguments);
    void (*counter)(site *, string, arguments);
    word (*take_link)(void);
    word (*link_enter)(word);
    void (*set_paused)(int);
    int (*enabled)(void);
    void (*snapshot)(string);
};

#define TEXT(text) (string){text, sizeof text - 1}

int main(int count, char **words) {
    const struct table *table = dlsym(dlopen(words[count - 1], RTLD_NOW), "rangemark_interface");
    site fixed = {{0}, TEXT("old"), TEXT("old.c"), 7, 1}, any = {{0}, TEXT("old"), {0}, 0, 0};
    const argument list[] = {
        {TEXT("i"), 0, -1}, {TEXT("u"), 1, 2},          {TEXT("f"), 2, 0x3FE0000000000000},
        {TEXT("b"), 3, 1},  {TEXT("t"), 4, 4, "text!"},
    };
    const arguments none = {0};

    const word range = table->begin(&fixed, TEXT("begun"), (arguments){list, 5});
    table->push(&any, TEXT("pushed"), none);
    const word link = table->take_link();
    task job = table->task_begin(&any, TEXT("task"), none);
    table->push_range(table->task_enter(&job));
    table->push_range(table->link_enter(link));
    table->mark(&any, TEXT("mark"), none);
    table->pop();
    table->counter(&any, TEXT("counter"), (arguments){list, 1});
    table->pop();
    table->task_end(&job);
    table->pop();
    table->end(range);
    table->snapshot(TEXT("nothing"));
    table->set_paused(1);
    if (table->enabled()) return 1;
    table->set_paused(0);
    return table->revision < 1 || table->enabled() != 1;
}
