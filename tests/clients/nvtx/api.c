/* A program on NVIDIA's headers. */
#define _GNU_SOURCE
#include <nvtx3/nvToolsExt.h>
#include <wchar.h>

#include "../scenario.h"

static nvtxEventAttributes_t saying(const char *text) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = text};
}

static nvtxRangeId_t started;

static void *end_elsewhere(void *unused) {
    nvtxNameOsThreadW(gettid(), L"hélper");
    nvtxNameOsThreadA(getpid(), "named from afar");
    nvtxMarkA("on helper");
    nvtxRangeEnd(started);
    return NULL;
}

SCENARIO(core) {
    nvtxEventAttributes_t ex = saying("ex");
    wchar_t long_name[1001] = {0};
    CHECK(nvtxRangePushA("narrow") == 0 && nvtxRangePushW(L"wide 漢") == 1 && nvtxRangePushEx(&ex) == 2);
    nvtxMarkA("narrow"), nvtxMarkW(wmemset(long_name, L'é', 1000)), nvtxMarkEx(&ex);
    CHECK(nvtxRangePop() == 2 && nvtxRangePop() == 1);
    started = nvtxRangeStartA("narrow");
    nvtxRangeEnd(nvtxRangeStartW(L"wide")), nvtxRangeEnd(nvtxRangeStartEx(&ex));
    CHECK(nvtxRangePop() == 0);
    on_threads(1, end_elsewhere);
}

SCENARIO(domains) {
    nvtxDomainHandle_t one = nvtxDomainCreateA("one"), two = nvtxDomainCreateW(L"twö");
    nvtxEventAttributes_t a = saying(NULL), b = a;
    a.messageType = b.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    a.message.registered = nvtxDomainRegisterStringA(one, "A");
    b.message.registered = nvtxDomainRegisterStringW(two, L"B");
    CHECK(nvtxDomainRangePushEx(one, &a) == 0 && nvtxDomainRangePushEx(two, &b) == 0);
    CHECK(nvtxDomainRangePop(one) == 0);
    nvtxDomainMarkEx(NULL, &a);
    nvtxDomainRangeEnd(two, nvtxDomainRangeStartEx(two, &b));
    CHECK(nvtxDomainRangePop(two) == 0);
    nvtxDomainDestroy(one);
}

SCENARIO(payloads) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("domain");
    nvtxEventAttributes_t event = saying("mark");
#define PAYLOAD(type, field, value) \
    event.payloadType = NVTX_PAYLOAD_TYPE_##type, event.payload.field = value, nvtxMarkEx(&event)
    PAYLOAD(UNSIGNED_INT64, ullValue, UINT64_MAX);
    PAYLOAD(INT64, llValue, INT64_MIN);
    PAYLOAD(DOUBLE, dValue, 0.1);
    PAYLOAD(UNSIGNED_INT32, uiValue, UINT32_MAX);
    PAYLOAD(INT32, iValue, -1);
    PAYLOAD(FLOAT, fValue, 0.5);
    nvtxNameCategoryA(1, "io"), nvtxNameCategoryW(2, L"nét"), nvtxDomainNameCategoryA(domain, 1, "its own");
    event.category = 1, nvtxRangePushEx(&event), nvtxRangePop();
    event.payloadType = 0, nvtxDomainMarkEx(domain, &event);
    for (event.category = 2; event.category <= 3; event.category++) nvtxMarkEx(&event);
}

SCENARIO(fields) {
    nvtxEventAttributes_t event = saying("aten::mm, op_id = 7, sizes = [[2, 3], []]");
    event.colorType = NVTX_COLOR_ARGB, event.color = 0xFF102030;
    nvtxRangePushA("aten::mm, seq = 1, op_id = 5");
    nvtxMarkW(L"aten::mm, op_id = 6");
    nvtxRangeEnd(nvtxRangeStartEx(&event));
    nvtxMarkA("layer, n = 3");
    nvtxRangePop();
}

SCENARIO(misuse) {
    nvtxEventAttributes_t silent = saying(NULL);
    silent.messageType = NVTX_MESSAGE_UNKNOWN;
    CHECK(nvtxRangePop() < 0 && nvtxRangePushA("good") == 0);
    nvtxMarkA(NULL), nvtxMarkW(NULL), nvtxMarkEx(NULL), nvtxMarkEx(&silent), nvtxMarkW((wchar_t[]){0xD800, 0});
    nvtxRangeEnd(77);
    CHECK(nvtxRangePop() == 0);
}
