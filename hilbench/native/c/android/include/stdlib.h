#pragma once
#include <stddef.h>

void *calloc(size_t count, size_t size);
void free(void *memory);

int atoi(const char *text);
long long strtoll(const char *text, char **end, int base);
unsigned long long strtoull(const char *text, char **end, int base);
double strtod(const char *text, char **end);

char *getenv(const char *name);
