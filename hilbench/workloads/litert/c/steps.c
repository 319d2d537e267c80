#include "steps.h"

#include "libraries.h"
#include "records.h"
#include "reports.h"

/* TfLiteTelemetryProfilerStruct. The library calls every hook without checking it. */
typedef struct Hooks {
    void *data;
    void (*event)(struct Hooks *, const char *name, uint64_t status);
    void (*operator_event)(struct Hooks *, const char *name, int64_t node, int64_t subgraph, uint64_t status);
    void (*settings)(struct Hooks *, const char *name, const void *settings);
    uint32_t (*begin)(struct Hooks *, const char *name, int64_t node, int64_t subgraph);
    void (*end)(struct Hooks *, uint32_t handle);
    void (*timed)(struct Hooks *, const char *name, uint64_t elapsed_us, int64_t node, int64_t subgraph);
} Hooks;

/* Steps nest, in loops and in delegates. The outermost one stands for those inside it. */
static uint32_t depth;
static struct {
    const char *name;
    int64_t node, start_ns;
} outermost;

static uint32_t begin(UNUSED Hooks *hooks, const char *name, int64_t node, UNUSED int64_t subgraph) {
    if (depth++ == 0) {
        outermost.name = name;
        outermost.node = node;
        outermost.start_ns = now_ns();
    }
    return 0;
}

static void end(UNUSED Hooks *hooks, UNUSED uint32_t handle) {
    if (depth && --depth == 0)
        report_step(outermost.node, outermost.name, (double)(now_ns() - outermost.start_ns) / 1e6, false);
}

/* A delegate that times its own operators has no step as a whole. */
static void timed(UNUSED Hooks *hooks, const char *name, uint64_t elapsed_us, int64_t node, UNUSED int64_t subgraph) {
    if (depth == 0) report_step(node, name, (double)elapsed_us / 1e3, true);
}

static void ignore_event(UNUSED Hooks *hooks, UNUSED const char *name, UNUSED uint64_t status) {}
static void ignore_settings(UNUSED Hooks *hooks, UNUSED const char *name, UNUSED const void *settings) {}
static void ignore_operator_event(UNUSED Hooks *hooks, UNUSED const char *name, UNUSED int64_t node,
                                  UNUSED int64_t subgraph, UNUSED uint64_t status) {}

void watch_steps(InterpreterOptions *options) {
    static Hooks hooks = {NULL, ignore_event, ignore_operator_event, ignore_settings, begin, end, timed};
    void (*set_hooks)(InterpreterOptions *, Hooks *) =
        required_function("TfLiteInterpreterOptionsSetTelemetryProfiler", "`layers`");
    set_hooks(options, &hooks);
}
