#pragma once
#include <sys/types.h>

#define F_OK 0

ssize_t read(int descriptor, void *into, size_t bytes);
ssize_t pread(int descriptor, void *into, size_t bytes, off_t offset);
ssize_t write(int descriptor, const void *from, size_t bytes);
int close(int descriptor);
int dup2(int descriptor, int copy);
int access(const char *path, int mode);

pid_t getpid(void);
pid_t vfork(void);
int execv(const char *file, char *const *argv);
int execvp(const char *program, char *const *argv);
_Noreturn void _exit(int status);
