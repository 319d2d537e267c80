#include "settings.h"

#include <string.h>

#include "records.h"

#define MAX_SETTINGS 256
#define MAX_TOKENS 1e7

static struct {
    const char *name;
    char *value;
} given[MAX_SETTINGS];
static int given_count;

void add_setting(const char *name, char *value) {
    if (given_count == MAX_SETTINGS) fail("there are more than %d settings", MAX_SETTINGS);
    given[given_count].name = name;
    given[given_count++].value = value;
}

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name)) names++;
    return *names;
}

void refuse_other_settings(const char *const *common, const char *const *own) {
    for (int index = 0; index < given_count; index++)
        if (!is_among(given[index].name, common) && !is_among(given[index].name, own))
            fail("this runner has no flag --%s. Was it built from another version of hilbench?", given[index].name);
}

char *nth_setting(const char *name, int index) {
    for (int at = 0; at < given_count; at++)
        if (!strcmp(given[at].name, name) && index-- == 0) return given[at].value;
    return NULL;
}

char *setting(const char *name) {
    for (int at = given_count - 1; at >= 0; at--)
        if (!strcmp(given[at].name, name)) return given[at].value;
    return NULL;
}

bool setting_is(const char *name, const char *value) { return setting(name) && !strcmp(setting(name), value); }

int thread_count(int usual) {
    return setting("num_threads") ? (int)number_within("`threads`", setting("num_threads"), 1, 1024) : usual;
}

int token_count(const char *name) {
    if (!setting(name)) fail("this engine needs --%s", name);
    return (int)number_within(name, setting(name), 1, MAX_TOKENS);
}
