#include "reports.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "records.h"

void report_step(int64_t node, const char *name, double time_ms, bool delegated) {
    static int count;
    printf("@hb info step.%d [%" PRId64 ",", count++, node);
    put_json_string(name);
    printf(",%.6f,%s]\n", time_ms, delegated ? "true" : "false");
}

double own_status(const char *label) {
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 0;
    char line[256];
    double value = 0;
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, label, strlen(label))) value = strtod(line + strlen(label), NULL);
    fclose(status);
    return value;
}
