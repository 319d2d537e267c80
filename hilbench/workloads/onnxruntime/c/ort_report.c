#include "ort_report.h"

#include <stdio.h>

#include "ort_options.h"
#include "records.h"
#include "reports.h"
#include "settings.h"

/* An ONNX model whose one float `x` is both its input and its output. python/library.py has the same. */
static const char EMPTY_MODEL[] = "\x08\x04\x42\x02\x10\x09\x3a\x1d\x12\x01g"
                                  "\x5a\x0b\x0a\x01x\x12\x06\x0a\x04\x08\x01\x12\x00"
                                  "\x62\x0b\x0a\x01x\x12\x06\x0a\x04\x08\x01\x12\x00";

/* Libraries before 1.24 keep no account of it, and the host then finds it in a profile. */
void report_ort_placement(const OrtSession *session) {
    const OrtEpAssignedSubgraph *const *parts = NULL;
    size_t part_count = 0;
    if (ort.Session_GetEpGraphAssignmentInfo && ort.Session_GetEpGraphAssignmentInfo(session, &parts, &part_count))
        part_count = 0; /* `options` turned the account off */
    int partitions = 0;
    const char *comma = "";
    printf("@hb info placement {\"operators\":[");
    for (size_t part = 0; part < part_count; part++) {
        const char *provider, *type;
        const OrtEpAssignedNode *const *nodes;
        size_t node_count;
        require_ort(ort.EpAssignedSubgraph_GetEpName(parts[part], &provider));
        require_ort(ort.EpAssignedSubgraph_GetNodes(parts[part], &nodes, &node_count));
        partitions += setting_is("provider", provider);
        for (size_t node = 0; node < node_count; node++, comma = ",") {
            require_ort(ort.EpAssignedNode_GetOperatorType(nodes[node], &type));
            printf("%s[", comma);
            put_json_string(provider);
            putchar(',');
            put_json_string(type);
            putchar(']');
        }
    }
    printf("],\"partitions\":%d,\"requested\":", partitions);
    put_json_string(setting("provider"));
    puts("}");
    send_records();
}

/* No function tells the default size of the pool. The threads that an empty session starts show it, without those
   that a provider's driver starts. The caller's own thread works too. */
static int default_thread_count(void) {
    OrtSession *empty;
    int before = (int)own_status("Threads:");
    if (!before || ort.CreateSessionFromArray(ort_environment, EMPTY_MODEL, sizeof EMPTY_MODEL - 1,
                                              plain_ort_options(), &empty))
        return 0;
    int started = (int)own_status("Threads:") - before;
    ort.ReleaseSession(empty);
    return started + 1;
}

void report_ort_threads(void) {
    int count = thread_count(0) ? thread_count(0) : default_thread_count();
    if (count > 0) info_number("threads", count);
}
