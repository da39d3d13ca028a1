/* A program on the headers of NVTX's payload and counters extensions. */
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsTime.h>
#include <stddef.h>
#include <time.h>
#include <uchar.h>

#include "../scenario.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define FIELD(name) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##name
#define DATA(schema, value) (&(nvtxPayloadData_t){schema, sizeof(value), &(value)})
#define SCHEMA(kind, entries, ...) \
    schema((nvtxPayloadSchemaAttr_t){__VA_ARGS__}, NVTX_PAYLOAD_SCHEMA_TYPE_##kind, entries, COUNT(entries))

static nvtxDomainHandle_t domain;

static uint64_t schema(nvtxPayloadSchemaAttr_t about, uint64_t kind, nvtxPayloadSchemaEntry_t *entries, size_t count) {
    about.fieldMask |= FIELD(TYPE) | FIELD(ENTRIES) | FIELD(NUM_ENTRIES);
    about.type = kind, about.entries = entries, about.numEntries = count;
    uint64_t id = nvtxPayloadSchemaRegister(domain, &about);
    CHECK(id >= NVTX_PAYLOAD_SCHEMA_ID_STATIC_START);
    /* A tool must have copied what it needs. */
    memset(entries, 0xEE, count * sizeof *entries);
    return id;
}

static nvtxEventAttributes_t saying(const char *text) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = text};
}

static void mark(const char *text, const nvtxPayloadData_t *data) {
    nvtxEventAttributes_t event = saying(text);
    NVTX_PAYLOAD_EVTATTR_SET_MULTIPLE_N(event, data, 1);
    nvtxDomainMarkEx(domain, &event);
}

SCENARIO(stacks) {
    domain = nvtxDomainCreateA("tables");
    CHECK(nvtxDomainIsEnabled(domain));
    nvtxPayloadSchemaEntry_t rows_entries[] = {{0, TYPE(UINT64), "rows"}};
    nvtxPayloadSchemaEntry_t name_entries[] = {{FLAG(EVENT_MESSAGE), TYPE(CSTRING)}, {0, TYPE(COLOR_ARGB)}};
    uint64_t rows_schema = SCHEMA(STATIC, rows_entries), name_schema = SCHEMA(STATIC, name_entries), rows = 40;
    struct { const char *text; uint32_t color; } named = {"scan", 0xFF00FF80};
    nvtxEventAttributes_t query = saying("query"), join = saying("join");

    CHECK(nvtxDomainRangePushEx(domain, &query) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(nvtxDomainRangePushEx(domain, &join) == 1 && nvtxRangePopPayload(domain, DATA(rows_schema, rows), 1) == 1);
    CHECK(nvtxRangePushPayload(domain, DATA(name_schema, named), 1) == 1);
    nvtxMarkPayload(domain, (nvtxPayloadData_t[]){*DATA(name_schema, named), *DATA(rows_schema, rows)}, 2);
    CHECK(nvtxDomainRangePop(domain) == 1);
    nvtxDomainRangeEnd(domain, nvtxRangeStartPayload(domain, DATA(name_schema, named), 1));
    nvtxRangeEndPayload(domain, nvtxDomainRangeStartEx(domain, &join), DATA(rows_schema, rows), 1);
    named.text = "done";
    CHECK(nvtxRangePopPayload(domain, DATA(name_schema, named), 1) == 0);
}

SCENARIO(types) {
    nvtxPayloadEnum_t variants[] = {{"Sum", 0}, {"Undefined", -1}, {"Read", 1, 1}, {"Write", 2, 1}};
    nvtxPayloadEnumAttr_t about = {0x1C | NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID, NULL, variants, 4, 4, 1 << 24};
    CHECK(nvtxPayloadEnumRegister(NULL, &about) == 1 << 24);
    nvtxNameCategoryA(7, "io");

    struct {
        int8_t small; double real; uint16_t half; size_t bytes; int op, mode, odd; char tag[4];
        const char *text, *none; nvtxStringHandle_t handle; char16_t wide[3]; short shape[2]; uint32_t category;
        int secret, *device, *host;
    } all = {-3, 0.1, 0xC100, SIZE_MAX, -1, 3, 9, "full", "text", NULL, nvtxDomainRegisterStringA(NULL, "kept"),
             u"é漢", {4, -8}, 7, 1, (int *)16, &(int){5}};
    nvtxPayloadSchemaEntry_t entries[] = {
        {0, TYPE(INT8), "small"}, {0, TYPE(DOUBLE), "real"}, {0, TYPE(FLOAT16), "half"}, {0, TYPE(SIZE), "bytes"},
        {0, 1 << 24, "op"}, {0, 1 << 24, "mode"}, {0, 1 << 24, "odd"}, {0, TYPE(CSTRING), "tag", NULL, 4},
        {0, TYPE(CSTRING), "text"}, {0, TYPE(CSTRING), "none"}, {0, TYPE(NVTX_REGISTERED_STRING_HANDLE), "handle"},
        {0, TYPE(CSTRING_UTF16), "wide", NULL, 3}, {FLAG(ARRAY_FIXED_SIZE), TYPE(SHORT), "shape", NULL, 2},
        {0, TYPE(CATEGORY)}, {FLAG(HIDE), TYPE(INT), "secret"}, {FLAG(POINTER), TYPE(INT), "device"},
        {FLAG(POINTER) | FLAG(DEEP_COPY), TYPE(INT), "host"}};
    CHECK(SCHEMA(STATIC, entries, FIELD(SCHEMA_ID), .schemaId = (1 << 24) + 1) == (1 << 24) + 1);
    mark("all", DATA((1 << 24) + 1, all));

    struct __attribute__((packed)) point { uint8_t x; uint32_t y; } line[] = {{1, 2}, {3, 4}};
    nvtxPayloadSchemaEntry_t point[] = {{0, TYPE(UINT8), "x"}, {0, TYPE(UINT32), "y"}};
    nvtxPayloadSchemaEntry_t ends[] = {
        {FLAG(ARRAY_FIXED_SIZE), SCHEMA(STATIC, point, FIELD(ALIGNMENT), .packAlign = 1), "ends", NULL, 2}};
    mark("nested", DATA(SCHEMA(STATIC, ends), line));

    struct { uint8_t count; uint16_t items[3]; char word[3]; int32_t last; } varying = {3, {7, 8, 9}, "hi", -1};
    nvtxPayloadSchemaEntry_t dynamic[] = {
        {0, TYPE(UINT8), "count"}, {FLAG(ARRAY_LENGTH_INDEX), TYPE(UINT16), "items", NULL, 0},
        {FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING), "word"}, {0, TYPE(INT32)}};
    mark("dynamic", DATA(SCHEMA(DYNAMIC, dynamic), varying));

    float floats[] = {0.5, 2};
    mark("numbers", DATA(TYPE(FLOAT), floats));
    mark("number", DATA(TYPE(FLOAT), floats[0]));
    mark("string", &(nvtxPayloadData_t){TYPE(CSTRING), SIZE_MAX, "plain"});
}

SCENARIO(undecodable) {
    struct { int before; union { int number; float real; } either; int after; } value = {1, {2}, 3};
    nvtxPayloadSchemaEntry_t members[] = {{0, TYPE(INT), "number"}, {0, TYPE(FLOAT), "real"}};
    nvtxPayloadSchemaEntry_t entries[] = {
        {0, TYPE(INT), "before"}, {0, SCHEMA(UNION, members, FIELD(STATIC_SIZE), .payloadStaticSize = 4), "either"},
        {0, TYPE(INT), "after"}};
    uint64_t id = SCHEMA(STATIC, entries);
    mark("union", DATA(id, value));
    /* On the heap, so that valgrind sees a read past its end. */
    mark("short", &(nvtxPayloadData_t){id, sizeof(int), calloc(1, sizeof(int))});
    /* With no size for the union, nothing after it can be found. */
    nvtxPayloadSchemaEntry_t again[] = {{0, TYPE(INT), "number"}, {0, TYPE(FLOAT), "real"}};
    nvtxPayloadSchemaEntry_t unsized[] = {{0, SCHEMA(UNION, again), "either"}, {0, TYPE(INT), "after"}};
    mark("unsized", DATA(SCHEMA(STATIC, unsized), value));
    mark("unknown", DATA(id + 100, value));
    CHECK(nvtxPayloadSchemaRegister(NULL, &(nvtxPayloadSchemaAttr_t){0}) == 0);
    nvtxEventSubmit(NULL, DATA(id, value), 1);
}

/* More strings than the name table holds, and more bytes, as a large model gives XLA. */
SCENARIO(many_strings) {
    static char text[64 << 10];
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 12000; i++) text[sprintf(text, "%d", i)] = ' ', nvtxDomainRegisterStringA(NULL, text);
    for (int i = 0; i < 300000; i++) sprintf(text, "detail %d", i), nvtxDomainRegisterStringA(NULL, text);
    CHECK(nvtxDomainRegisterStringA(NULL, "again") == nvtxDomainRegisterStringA(NULL, "again"));
    nvtxEventAttributes_t event = saying(NULL);
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    for (int i = 0; i < 2; i++) {
        sprintf(text, "Thunk:#name=jit(f)/dot,hlo_op=gemm.1,unique_hlo_op_id=%d#", i);
        event.message.registered = nvtxDomainRegisterStringA(NULL, text);
        nvtxMarkEx(&event), nvtxMarkEx(&event);
    }
    nvtxMarkA("new name");
}

static uint64_t counter(const char *name, uint64_t type, uint64_t clock, uint64_t id) {
    nvtxSemanticsTime_t time = {{sizeof time, NVTX_SEMANTIC_ID_TIME_V1, NVTX_TIME_SEMANTIC_VERSION}, clock};
    nvtxCounterAttr_t about = {sizeof about, type, name, .semantics = clock ? &time.header : NULL, .counterId = id};
    return nvtxCounterRegister(NULL, &about);
}

SCENARIO(counters) {
    uint64_t depth = counter("depth", TYPE(INT64), 0, 1 << 24), bytes = counter("bytes", TYPE(UINT64), 0, 0);
    CHECK(depth == 1 << 24 && bytes >= NVTX_COUNTER_ID_DYNAMIC_START);
    nvtxCounterSampleInt64(NULL, depth, -2);
    nvtxCounterSampleNoValue(NULL, depth, NVTX_COUNTER_SAMPLE_UNAVAILABLE);
    nvtxCounterSampleNoValue(NULL, depth, NVTX_COUNTER_SAMPLE_ZERO);
    nvtxCounterSample(NULL, bytes, &(uint64_t){UINT64_MAX}, 8);
    nvtxCounterSampleFloat64(NULL, counter("load", TYPE(DOUBLE), 0, 0), 0.25);
    nvtxCounterSampleInt64(NULL, 12345, 1);

    nvtxMarkA("start");
    int64_t now = nvtxTimestampGet();
    struct timespec monotonic;
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    struct { int64_t at; float heat; uint32_t fan; } readings[] = {{now + 1000000, 70.5, 900}, {now + 3000000, 71, 950}};
    nvtxPayloadSchemaEntry_t entries[] = {
        {FLAG(TIMESTAMP), TYPE(INT64)}, {FLAG(COUNTER), TYPE(FLOAT), "heat"}, {FLAG(COUNTER), TYPE(UINT32), "fan"}};
    uint64_t group = counter("gpu", SCHEMA(STATIC, entries), 0, 0);
    nvtxCounterBatchSubmit(NULL, &(nvtxCounterBatch_t){group, readings, sizeof readings});

    int64_t values[] = {5, 6}, times[] = {monotonic.tv_sec * 1000000000 + monotonic.tv_nsec + 1000000, 2000000};
    uint64_t paced = counter("paced", TYPE(INT64), NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_MONOTONIC, 0);
    nvtxCounterBatchSubmit(NULL, &(nvtxCounterBatch_t){paced, values, sizeof values,
                                                       NVTX_COUNTER_BATCH_FLAG_BEGINTIME_INTERVAL_PAIR, times, sizeof times});
}
