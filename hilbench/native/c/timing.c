#include "timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "records.h"

#define BATCH 1024
#define LONGEST_NAP_NS (NS_PER_S / 4)
#define UNSCHEDULED (-1)

static struct {
    int64_t scheduled_ns, start_ns, end_ns;
} samples[BATCH];

bool take_pace_flag(Pace *pace, const char *flag, const char *value) {
    if (!strcmp(flag, "--calls")) pace->calls = (int64_t)number_within(flag, value, 0, 1e18);
    else if (!strcmp(flag, "--stop-file")) pace->stop_file = value;
    else if (!strcmp(flag, "--rate")) pace->rate_hz = number_within(flag, value, 1e-6, 1e9);
    else if (!strcmp(flag, "--phase")) pace->phase_s = number_within(flag, value, 0, 1e6);
    else if (!strcmp(flag, "--poisson")) {
        number_within(flag, value, -1e20, 1e20);
        pace->poisson = true;
        pace->random_state = strtoull(value, NULL, 10);
    } else return false;
    return true;
}

/* In periods. Knuth's 64-bit linear congruential generator gives every C library the same gaps. */
static double next_gap(Pace *pace) {
    if (!pace->poisson) return 1;
    double uniform = 0;
    /* Its first outputs lie close together for small seeds, so each gap takes the third. */
    for (int step = 0; step < 3; step++) {
        pace->random_state = pace->random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        uniform = (double)(pace->random_state >> 11) / 0x1p53;
    }
    return -log1p(-uniform);
}

static void report(int count) {
    for (int index = 0; index < count; index++) {
        fputs("@hb sample ", stdout);
        if (samples[index].scheduled_ns == UNSCHEDULED) putchar('-');
        else put_seconds(samples[index].scheduled_ns);
        putchar(' ');
        put_seconds(samples[index].start_ns);
        putchar(' ');
        put_seconds(samples[index].end_ns);
        putchar('\n');
    }
    send_records();
}

static bool told_to_stop(const Pace *pace) { return access(pace->stop_file, F_OK) == 0; }

/* False if the stop file appears during a long wait. */
static bool await_arrival(const Pace *pace, int64_t scheduled_ns) {
    int64_t time_ns;
    while ((time_ns = now_ns()) + LONGEST_NAP_NS < scheduled_ns) {
        sleep_until(time_ns + LONGEST_NAP_NS);
        if (told_to_stop(pace)) return false;
    }
    if (time_ns < scheduled_ns) sleep_until(scheduled_ns);
    return true;
}

int time_calls(int (*call)(void *), void *subject, Pace pace, int64_t report_every_ns) {
    bool paced = pace.rate_hz > 0;
    /* The kernel may otherwise wake a sleeper 50 us late, or 40 ms in Android's background. */
    if (paced) prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    int64_t end_ns = now_ns(), report_at_ns = 0;
    double period_ns = paced ? 1e9 / pace.rate_hz : 1;
    /* Counted in periods since boot, so that streams share a grid and rounding never adds up. */
    double arrival = ceil((double)end_ns / period_ns);
    int count = 0, status = 0;

    for (int64_t made = 0; made != pace.calls; made++) {
        int64_t scheduled_ns = paced ? llround(arrival * period_ns + pace.phase_s * 1e9) : UNSCHEDULED;
        arrival += next_gap(&pace);
        if (count == BATCH || end_ns >= report_at_ns || scheduled_ns >= report_at_ns) {
            report(count);
            count = 0;
            report_at_ns = end_ns + report_every_ns;
            if (told_to_stop(&pace)) break;
        }
        if (paced && !await_arrival(&pace, scheduled_ns)) break;

        int64_t start_ns = now_ns();
        status = call(subject);
        end_ns = now_ns();

        if (status != 0) break;
        samples[count].scheduled_ns = scheduled_ns;
        samples[count].start_ns = start_ns;
        samples[count++].end_ns = end_ns;
    }
    report(count);
    return status;
}
