/* A libc.so over glibc, on which an x86-64 Android program runs unchanged. It proves nothing about bionic itself.

   Only what differs between the two is here; the linker finds the rest in glibc. glibc libraries in the same process
   reach these functions too, so each passes their arguments through as they are. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define GLIBC(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack);

void __libc_init(long *stack, void *unused, void *main, void *structors) {
    __libc_start_main(main, (int)stack[0], (char **)(stack + 1), NULL, NULL, NULL, stack);
}

int *__errno(void) { return &errno; }

char __sF[3][152];

static FILE *stream(FILE *file) { return (char *)file == __sF[1] ? stdout : (char *)file == __sF[2] ? stderr : file; }

int fflush(FILE *file) { return GLIBC(fflush)(stream(file)); }
int ferror(FILE *file) { return GLIBC(ferror)(stream(file)); }
int fputc(int character, FILE *file) { return GLIBC(fputc)(character, stream(file)); }
int fputs(const char *text, FILE *file) { return GLIBC(fputs)(text, stream(file)); }

int setvbuf(FILE *file, char *buffer, int mode, size_t bytes) {
    return GLIBC(setvbuf)(stream(file), buffer, mode, bytes);
}

size_t fwrite(const void *from, size_t size, size_t count, FILE *file) {
    return GLIBC(fwrite)(from, size, count, stream(file));
}

int vfprintf(FILE *file, const char *format, va_list arguments) {
    return GLIBC(vfprintf)(stream(file), format, arguments);
}

int fprintf(FILE *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = vfprintf(file, format, arguments);
    va_end(arguments);
    return written;
}
