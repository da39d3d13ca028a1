/* An NVTX tool, on NVIDIA's own headers. -DTEXT_ONLY takes only the oldest calls; -DDECLINE refuses. */
#define _GNU_SOURCE
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>
#include <string.h>

#include "log.h"

static _Thread_local int depth;
static _Atomic uint64_t last_id;

static const char *describe(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    static _Thread_local char text[4000];
    REQUIRE(domain && event->version == NVTX_VERSION && event->size == NVTX_EVENT_ATTRIB_STRUCT_SIZE);
    REQUIRE(event->messageType == NVTX_MESSAGE_TYPE_REGISTERED && event->message.registered);
    char *end = text + sprintf(text, "%.100s/%.2000s", (char *)domain, (char *)event->message.registered);
    if (event->payloadType == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64) sprintf(end, " u%lu", event->payload.ullValue);
    if (event->payloadType == NVTX_PAYLOAD_TYPE_INT64) sprintf(end, " i%ld", event->payload.llValue);
    if (event->payloadType == NVTX_PAYLOAD_TYPE_DOUBLE) sprintf(end, " f%g", event->payload.dValue);
    return text;
}

static nvtxDomainHandle_t create_domain(const char *name) { return (nvtxDomainHandle_t)strdup(name); }

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text) {
    return (nvtxStringHandle_t)strdup(text);
}

static int push_text(const char *text) {
    log_line("push %s", text);
    depth++;
    return -2; /* As Nsight does. */
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    return push_text(describe(domain, event));
}

static int pop_text(void) {
    REQUIRE(depth-- > 0);
    log_line("pop");
    return -2;
}

static int pop(nvtxDomainHandle_t domain) {
    REQUIRE(depth-- > 0);
    log_line("pop %s", (char *)domain);
    return -2;
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    uint64_t id = last_id++; /* Nothing says that an id is not 0. */
    log_line("start %lu %s", id, describe(domain, event));
    return id;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id) { log_line("stop %lu %s", id, (char *)domain); }

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    log_line("mark %s", describe(domain, event));
}

static void name_thread(uint32_t thread, const char *name) {
    REQUIRE(thread == (uint32_t)gettid());
    log_line("thread %s", name);
}

/* The assignment to `typed` has the compiler check our signature against NVIDIA's. */
#define BIND(module, call, function)                                        \
    do {                                                                    \
        nvtx##call##_impl_fntype typed = function;                          \
        *tables[NVTX_CB_MODULE_##module][NVTX_CBID_##module##_##call] = (NvtxFunctionPointer)typed; \
    } while (0)

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *info = get_table(NVTX_ETID_VERSIONINFO);
    REQUIRE(callbacks->struct_size == sizeof *callbacks && info->struct_size == sizeof *info);
    REQUIRE(info->version == NVTX_VERSION && !get_table(NVTX_ETID_RESERVED0));
    info->SetInjectionNvtxVersion(NVTX_VERSION);

    const unsigned needed[] = {0, NVTX_CBID_CORE_SIZE, NVTX_CBID_CUDA_SIZE, NVTX_CBID_OPENCL_SIZE,
                               NVTX_CBID_CUDART_SIZE, NVTX_CBID_CORE2_SIZE, NVTX_CBID_SYNC_SIZE};
    NvtxFunctionTable tables[NVTX_CB_MODULE_SIZE];
    for (int module = 1; module < NVTX_CB_MODULE_SIZE; module++) {
        unsigned size;
        REQUIRE(callbacks->GetModuleFunctionTable(module, &tables[module], &size) && size >= needed[module]);
    }
    log_open("nvtx.log");
    BIND(CORE, RangePushA, push_text);
    BIND(CORE, RangePop, pop_text);
    int text_only = 0, accept = 1;
#ifdef TEXT_ONLY
    text_only = 1;
#endif
#ifdef DECLINE
    accept = 0;
#endif
    if (text_only) return accept;
    BIND(CORE, NameOsThreadA, name_thread);
    BIND(CORE2, DomainCreateA, create_domain);
    BIND(CORE2, DomainRegisterStringA, register_string);
    BIND(CORE2, DomainRangePushEx, push);
    BIND(CORE2, DomainRangePop, pop);
    BIND(CORE2, DomainRangeStartEx, start);
    BIND(CORE2, DomainRangeEnd, end);
    BIND(CORE2, DomainMarkEx, mark);
    return accept;
}
