#include "libraries.h"

#include <dlfcn.h>

#include "records.h"

#define MAX_LIBRARIES 16

static void *libraries[MAX_LIBRARIES];
static int library_count;

void *open_library(const char *path) {
    /* Global, because an external delegate may count on the runtime's symbols without linking it. */
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!library) fail("a library cannot be loaded: %s", dlerror());
    return library;
}

void add_library(const char *path) {
    if (library_count == MAX_LIBRARIES) fail("`library` names more than %d libraries", MAX_LIBRARIES);
    libraries[library_count++] = open_library(path);
}

void *optional_function(const char *name) {
    void *function = NULL;
    for (int index = 0; !function && index < library_count; index++) function = dlsym(libraries[index], name);
    return function;
}

void *required_function(const char *name, const char *purpose) {
    void *function = optional_function(name);
    if (!function) fail("`library` has no %s, which is needed for %s", name, purpose);
    return function;
}
