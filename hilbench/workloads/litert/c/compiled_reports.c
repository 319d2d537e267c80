#include "compiled_reports.h"

#include <stdio.h>
#include <stdlib.h>

#include "libraries.h"
#include "records.h"
#include "reports.h"

/* Calls a function that only some libraries have, with two arguments. */
#define ASK(name, subject, answer, purpose) \
    litert_require(((int (*)(void *, __typeof__(answer)))required_function("LiteRt" #name, purpose))(subject, answer), #name)

static const char PLACEMENT[] = "placement", LAYERS[] = "`layers`";

/* From LiteRT 2.4. */
static void put_metrics(LiteRtCompiledModel *compiled, int unit, size_t operators) {
    int (*get_accelerator)(void *, size_t, void **) = required_function("LiteRtGetDelegationMetricsAccelerator", PLACEMENT);
    void *metrics;
    size_t count;
    int nodes, taken = 0, partitions = 0;
    ASK(CompiledModelGetDelegationMetrics, compiled, &metrics, PLACEMENT);
    ASK(GetDelegationMetricsTotalNodeCount, metrics, &nodes, PLACEMENT);
    ASK(GetNumDelegationMetricsAccelerators, metrics, &count, PLACEMENT);
    for (size_t index = 0; index < count; index++) {
        void *accelerator;
        int units, own_nodes, own_partitions;
        litert_require(get_accelerator(metrics, index, &accelerator), "GetDelegationMetricsAccelerator");
        ASK(GetAcceleratorDelegationMetricsHardwareType, accelerator, &units, PLACEMENT);
        ASK(GetAcceleratorDelegationMetricsDelegatedNodeCount, accelerator, &own_nodes, PLACEMENT);
        ASK(GetAcceleratorDelegationMetricsPartitionCount, accelerator, &own_partitions, PLACEMENT);
        if (units & unit) taken += own_nodes, partitions += own_partitions;
    }
    int left = nodes > taken ? nodes - taken : 0;
    printf(",\"partitions\":%d", partitions);
    if (unit == LITERT_NPU && taken) {
        /* Its nodes are whole partitions. How many operators they stand for is known only if they were made here. */
        if (operators <= (size_t)nodes) return;
        taken = (int)operators - left;
    }
    printf(",\"counts\":{\"%s\":%d,\"CPU\":%d}", unit_name(unit), taken, left);
}

void report_delegation(LiteRtCompiledModel *compiled, Compilation compilation) {
    bool whole = compilation.strict, told = whole || optional_function("LiteRtCompiledModelIsNonCpuFullyAccelerated");
    if (told && !whole) ASK(CompiledModelIsNonCpuFullyAccelerated, compiled, &whole, PLACEMENT);
    printf("@hb info placement {\"whole\":%s", !told ? "null" : whole ? "true" : "false");
    if (compilation.holds_buffer) printf(",\"active\":[\"%s\"]", unit_name(compilation.unit));
    if (optional_function("LiteRtCompiledModelGetDelegationMetrics"))
        put_metrics(compiled, compilation.unit, compilation.operators);
    printf("}\n");
    send_records();
}

/* ProfiledEventData */
typedef struct {
    const char *name;
    enum { OPERATOR = 2, DELEGATES_OPERATOR = 4, DELEGATES_PROFILED_OPERATOR = 8 } type;
    uint64_t start_us, elapsed_us;
    size_t memory_before[3], memory_after[3];
    uint64_t node, subgraph;
    int source;
} ProfiledEvent;

static void *profiler;

void start_profile(LiteRtCompiledModel *compiled) {
    int (*start)(void *) = required_function("LiteRtStartProfiler", LAYERS);
    ASK(CompiledModelGetProfiler, compiled, &profiler, LAYERS);
    litert_require(start(profiler), "StartProfiler"); /* which also drops the events of the last inference */
}

void report_profile(void) {
    int (*get_events)(void *, int, ProfiledEvent *) = required_function("LiteRtGetProfilerEvents", LAYERS);
    int count;
    ASK(GetNumProfilerEvents, profiler, &count, LAYERS);
    ProfiledEvent *events = allocate((size_t)count, sizeof *events);
    if (count) litert_require(get_events(profiler, count, events), "GetProfilerEvents");
    for (const ProfiledEvent *event = events; event < events + count; event++) {
        bool delegated = event->type == DELEGATES_OPERATOR || event->type == DELEGATES_PROFILED_OPERATOR;
        /* A loop or a condition in the main graph stands for the graphs that it runs. */
        if (event->subgraph == 0 && (delegated || event->type == OPERATOR))
            report_step((int64_t)event->node, event->name, (double)event->elapsed_us / 1e3, delegated);
    }
    free(events);
}
