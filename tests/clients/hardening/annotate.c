/* Annotates `workload.c` through ITT, roctx or NVTX, as -DITT, -DROCTX or -DNVTX says. */
#include <stdint.h>

typedef void Annotate(const char *name, void (*inside)(void));
int run_workload(Annotate *range, Annotate *task);

#if defined(ITT)
#include <ittnotify.h>

static __itt_domain *domain;

static void start(void) { domain = __itt_domain_create("workload"); }

static void range(const char *name, void (*inside)(void)) {
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
    inside();
    __itt_task_end(domain);
}

static void task(const char *name, void (*inside)(void)) {
    __itt_id id = __itt_id_make(&id, 0);
    __itt_task_begin_overlapped(domain, id, __itt_null, __itt_string_handle_create(name));
    inside();
    __itt_task_end_overlapped(domain, id);
}

#elif defined(ROCTX)
int roctxRangePushA(const char *), roctxRangePop(void);
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t);

static void start(void) {}

static void range(const char *name, void (*inside)(void)) { roctxRangePushA(name), inside(), roctxRangePop(); }

static void task(const char *name, void (*inside)(void)) {
    uint64_t id = roctxRangeStartA(name);
    inside();
    roctxRangeStop(id);
}

#elif defined(NVTX)
#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain;

static void start(void) { domain = nvtxDomainCreateA("workload"); }

static void range(const char *name, void (*inside)(void)) { nvtxRangePushA(name), inside(), nvtxRangePop(); }

static void task(const char *name, void (*inside)(void)) {
    nvtxEventAttributes_t about = {NVTX_VERSION, sizeof about, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    about.message.registered = nvtxDomainRegisterStringA(domain, name);
    nvtxRangeId_t id = nvtxDomainRangeStartEx(domain, &about);
    inside();
    nvtxDomainRangeEnd(domain, id);
}
#endif

int main(void) {
    start();
    return run_workload(range, task);
}
