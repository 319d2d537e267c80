/* The runtimes' shared libraries, which are loaded at run time. */
#pragma once

void *open_library(const char *path);
/* Adds a library to those that functions are looked for in. */
void add_library(const char *path);
void *optional_function(const char *name);
/* `purpose` completes "..., which is needed for". */
void *required_function(const char *name, const char *purpose);
