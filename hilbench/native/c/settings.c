#include "settings.h"

#include <string.h>

#include "records.h"

#define TAKE(name) if (is(flag, "--" #name)) return settings->name = value, true;

bool take_setting(Settings *settings, const char *flag, char *value) {
    SETTINGS(TAKE)
    return false;
}

bool is(const char *setting, const char *value) { return setting && !strcmp(setting, value); }

int thread_count(const Settings *settings) {
    return settings->num_threads ? (int)number_within("`threads`", settings->num_threads, 1, 1024) : 1;
}
