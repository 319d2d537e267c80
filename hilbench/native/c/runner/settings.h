/* The runner's `--NAME VALUE` flags. */
#pragma once
#include <stdbool.h>

void add_setting(const char *name, char *value);
/* Ends the program if a setting is in neither list. Each ends in NULL. */
void refuse_other_settings(const char *const *common, const char *const *own);

/* The last value that was given, or NULL. */
char *setting(const char *name);
/* For a flag that can be repeated: its values in turn, and then NULL. */
char *nth_setting(const char *name, int index);
bool setting_is(const char *name, const char *value);
/* `--num_threads`, or else `usual`. */
int thread_count(int usual);
/* A setting that counts tokens, and has to be given. */
int token_count(const char *name);
