/* The runners' timed loop around a call of about `argv[1]` microseconds, on `argv[2]` threads. Every fifth call faults. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "records.h"
#include "timing.h"

#define PAGES 40
#define PAGE 65536

static int64_t call_ns;

static void *spin(void *unused) {
    for (volatile int forever = 1; forever;) {}
    return unused;
}

static int call(void *made) {
    for (int64_t until_ns = now_ns() + call_ns; now_ns() < until_ns;) {}
    if (call_ns && ++*(int *)made % 5 == 0) {
        char *memory = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        madvise(memory, PAGES * PAGE, MADV_NOHUGEPAGE);
        for (int page = 0; page < PAGES; page++) memory[page * PAGE] = 1;
        munmap(memory, PAGES * PAGE);
    }
    return 0;
}

int main(int argc, char **argv) {
    Pace pace = UNTIL_STOPPED;
    for (int at = 3; at < argc;) at += take_pace_flag(&pace, argv + at);
    call_ns = atoi(argv[1]) * INT64_C(1000);
    pthread_t worker;
    for (int threads = atoi(argv[2]); threads > 1; threads--) pthread_create(&worker, NULL, spin, NULL);
    int made = 0;
    say_hello("calls");
    return time_calls(call, &made, pace, REPORT_EVERY_NS);
}
