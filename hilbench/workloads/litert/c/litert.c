#include "litert.h"

#include "libraries.h"
#include "records.h"

struct LiteRt litert;

#define FIND(name, ...) litert.name = required_function("LiteRt" #name, "LiteRT's CompiledModel API, 2.1.3 or later");

void find_litert_functions(void) {
    LITERT_FUNCTIONS(FIND)
    /* This function went when options became text. A library that has it would take the text for a structure. */
    if (optional_function("LiteRtCreateCpuOptions")) fail("this LiteRT is older than 2.1.3, which the runner needs");
}

void litert_require(int status, const char *function) {
    if (status != 0) fail("LiteRt%s failed with status %d", function, status);
}
