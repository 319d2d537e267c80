#pragma once
#include <stddef.h>

void *memchr(const void *memory, int byte, size_t bytes);
int memcmp(const void *left, const void *right, size_t bytes);
void *memcpy(void *into, const void *from, size_t bytes);
void *memmove(void *into, const void *from, size_t bytes);
void *memset(void *into, int byte, size_t bytes);

size_t strlen(const char *text);
int strcmp(const char *left, const char *right);
int strncmp(const char *left, const char *right, size_t most);
char *strchr(const char *text, int character);
char *strrchr(const char *text, int character);
size_t strspn(const char *text, const char *accepted);
size_t strcspn(const char *text, const char *rejected);
char *strsep(char **rest, const char *separators);
char *strerror(int code);
