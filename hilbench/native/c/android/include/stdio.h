#pragma once
#include <stdarg.h>
#include <sys/types.h>

#define EOF (-1)
#define _IOFBF 0
#define SEEK_SET 0
#define SEEK_CUR 1

typedef struct __sFILE {
    _Alignas(void *) char opaque[sizeof(void *) == 8 ? 152 : 84];
} FILE;

/* `stdout` and `stderr` are symbols only from Android 6. Every version has this array. */
extern FILE __sF[3];
#define stdout (&__sF[1])
#define stderr (&__sF[2])

FILE *fopen(const char *path, const char *mode);
int fclose(FILE *file);
int fflush(FILE *file);
int ferror(FILE *file);
int setvbuf(FILE *file, char *buffer, int mode, size_t bytes);
int fseeko(FILE *file, off_t offset, int whence);

size_t fread(void *into, size_t size, size_t count, FILE *file);
char *fgets(char *line, int bytes, FILE *file);
int getc(FILE *file);
int ungetc(int character, FILE *file);
int sscanf(const char *text, const char *format, ...);

size_t fwrite(const void *from, size_t size, size_t count, FILE *file);
int fputs(const char *text, FILE *file);
int fputc(int character, FILE *file);
int puts(const char *line);
int putchar(int character);
int printf(const char *format, ...);
int fprintf(FILE *file, const char *format, ...);
int snprintf(char *into, size_t bytes, const char *format, ...);
int vsnprintf(char *into, size_t bytes, const char *format, va_list arguments);
