#pragma once
#include <sys/types.h>

#define STDOUT_FILENO 1
#define STDERR_FILENO 2
#define F_OK 0
#define R_OK 4
#define _SC_PAGESIZE 0x27
#define _SC_NPROCESSORS_CONF 0x60
#define _SC_NPROCESSORS_ONLN 0x61

ssize_t read(int descriptor, void *into, size_t bytes);
ssize_t pread(int descriptor, void *into, size_t bytes, off_t offset);
ssize_t write(int descriptor, const void *from, size_t bytes);
int close(int descriptor);
int pipe(int descriptors[2]);
int dup(int descriptor);
int dup2(int descriptor, int copy);
int access(const char *path, int mode);
int unlink(const char *path);
int chdir(const char *path);

long sysconf(int name);
pid_t getpid(void);
pid_t vfork(void);
int execv(const char *file, char *const *argv);
int execvp(const char *program, char *const *argv);
_Noreturn void _exit(int status);
