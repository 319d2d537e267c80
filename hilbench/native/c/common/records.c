#include "records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void sleep_until(int64_t deadline_ns) {
    struct timespec deadline = {.tv_sec = (time_t)(deadline_ns / NS_PER_S),
                                .tv_nsec = (long)(deadline_ns % NS_PER_S)};
    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &deadline, NULL) == EINTR) {}
}

void say_hello(const char *producer) {
    static char buffer[1 << 16];
    struct timespec resolution;
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    clock_getres(CLOCK_BOOTTIME, &resolution);
    printf("@hb hello 1 %s ", producer);
    put_seconds(resolution.tv_sec * NS_PER_S + resolution.tv_nsec);
    puts("\n@hb anchor 0 0");
    send_records();
}

void put_seconds(int64_t time_ns) { printf("%" PRId64 ".%09" PRId64, time_ns / NS_PER_S, time_ns % NS_PER_S); }

void put_json_string(const char *text) {
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; at && *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\') printf("\\u%04x", *at);
        else putchar(*at);
    }
    putchar('"');
}

void info_text(const char *key, const char *text) {
    printf("@hb info %s ", key);
    put_json_string(text);
    putchar('\n');
    send_records();
}

void info_number(const char *key, double value) {
    printf("@hb info %s %.6f\n", key, value);
    send_records();
}

void send_records(void) {
    if (fflush(stdout) != 0) _exit(1);
}

void fail(const char *format, ...) {
    char cause[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    info_text("error", cause);
    fprintf(stderr, "%s\n", cause);
    _exit(1); /* a half-made delegate may crash in its destructor */
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) fail("out of memory");
    return memory;
}

double number_within(const char *what, const char *text, double least, double most) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        fail("%s must be a number from %g to %g, not '%s'", what, least, most, text);
    return value;
}
