/* The boot clock, and the line protocol of hilbench/protocol.py. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define UNUSED __attribute__((unused))
#define NS_PER_S INT64_C(1000000000)
/* Records are sent in batches, since every write wakes whatever carries it to the host. */
#define REPORT_EVERY_NS (NS_PER_S / 20)

int64_t now_ns(void);
void sleep_until(int64_t deadline_ns);

void say_hello(const char *producer);
void put_seconds(int64_t time_ns);
void put_json_string(const char *text);
void info_text(const char *key, const char *text);
void info_number(const char *key, double value);
/* Ends the program if nobody listens any more. */
void send_records(void);

/* Gives the cause as an `error` record and as plain text, and ends the program. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
/* Zeroed memory, and never NULL, also for a count of 0. */
void *allocate(size_t count, size_t size);
double number_within(const char *what, const char *text, double least, double most);
