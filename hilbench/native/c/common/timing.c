#include "timing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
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
    Counters counters;
} samples[BATCH];

static struct {
    int prompt_tokens, count, room;
    int64_t *ready_ns;
} generation;

void begin_generation(int prompt_tokens, int generated_tokens) {
    if (generated_tokens > generation.room) {
        generation.ready_ns = allocate((size_t)generated_tokens, sizeof *generation.ready_ns);
        generation.room = generated_tokens;
    }
    generation.prompt_tokens = prompt_tokens;
    generation.count = 0;
}

void token_ready(void) {
    if (generation.count < generation.room) generation.ready_ns[generation.count++] = now_ns();
}

static void report_generation(void) {
    printf("@hb tokens %d", generation.prompt_tokens);
    for (int index = 0; index < generation.count; index++) {
        putchar(' ');
        put_seconds(generation.ready_ns[index]);
    }
    putchar('\n');
}

/* Both ways, so that no stage waits for another to open it, or fails when that one has ended. */
static int open_fifo(const char *path) {
    int fifo = open(path, O_RDWR | O_CLOEXEC);
    if (fifo < 0) fail("%s: %s", path, strerror(errno));
    return fifo;
}

int take_pace_flag(Pace *pace, char **words) {
    const char *flag = words[0], *value = words[1];
    if (!value) return 0;
    if (!strcmp(flag, "--relay") && words[2] && words[3]) {
        pace->relayed = true;
        pace->fifo_before = open_fifo(words[1]);
        pace->fifo_after = open_fifo(words[2]);
        pace->free_slots = (int64_t)number_within(flag, words[3], 0, 1e9);
        return 4;
    }
    if (!strcmp(flag, "--calls")) pace->calls = (int64_t)number_within(flag, value, 0, 1e18);
    else if (!strcmp(flag, "--stop-file")) pace->stop_file = value;
    else if (!strcmp(flag, "--rate")) pace->rate_hz = number_within(flag, value, 1e-6, 1e9);
    else if (!strcmp(flag, "--phase")) pace->phase_s = number_within(flag, value, 0, 1e6);
    else if (!strcmp(flag, "--poisson")) {
        number_within(flag, value, -1e20, 1e20);
        pace->poisson = true;
        pace->random_state = strtoull(value, NULL, 10);
    } else return 0;
    return 2;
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
        if (samples[index].counters.calls) report_counters(&samples[index].counters);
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

static void nap_until(int64_t time_ns) {
    discount_nap(time_ns);
    sleep_until(time_ns);
}

/* False if the stop file appears during a long wait. */
static bool await_arrival(const Pace *pace, int64_t scheduled_ns) {
    int64_t time_ns;
    while ((time_ns = now_ns()) + LONGEST_NAP_NS < scheduled_ns) {
        nap_until(time_ns + LONGEST_NAP_NS);
        if (told_to_stop(pace)) return false;
    }
    if (time_ns < scheduled_ns) nap_until(scheduled_ns);
    return true;
}

static bool has_turn(const Pace *pace, int64_t patience_ns) {
    struct pollfd fifo = {.fd = pace->fifo_before, .events = POLLIN};
    return !pace->relayed || pace->free_slots > 0 || poll(&fifo, 1, (int)(patience_ns / 1000000)) > 0;
}

/* False if the stop file appears first. */
static bool await_turn(Pace *pace) {
    while (!has_turn(pace, LONGEST_NAP_NS))
        if (told_to_stop(pace)) return false;
    char baton;
    return pace->free_slots-- > 0 || read(pace->fifo_before, &baton, 1) == 1;
}

int time_calls(int (*call)(void *), void *subject, Pace pace, int64_t report_every_ns) {
    bool paced = pace.rate_hz > 0, counts_threads = !pace.finish_launch && counters_are_wanted();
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
        if (count == BATCH || end_ns >= report_at_ns || scheduled_ns >= report_at_ns || !has_turn(&pace, 0)) {
            report(count);
            count = 0;
            report_at_ns = end_ns + report_every_ns;
            if (told_to_stop(&pace)) break;
        }
        if (pace.prepare) pace.prepare();
        if (pace.relayed && !await_turn(&pace)) break;
        /* Before the sleep, since a paced call's latency counts from its end. */
        if (counts_threads) resume_counting();
        if (paced && !await_arrival(&pace, scheduled_ns)) break;

        int64_t start_ns = now_ns();
        status = call(subject);
        end_ns = now_ns();

        if (status != 0) break;
        if (pace.relayed && write(pace.fifo_after, "\n", 1) != 1) fail("the next stage cannot be reached");
        if (counts_threads) samples[count].counters = count_call(start_ns, end_ns, paced || end_ns >= report_at_ns);
        else if (pace.finish_launch) samples[count].counters = pace.finish_launch(end_ns - start_ns);
        samples[count].scheduled_ns = scheduled_ns;
        samples[count].start_ns = start_ns;
        samples[count++].end_ns = end_ns;
        if (generation.count) { /* there is room for one call's tokens, so it is reported at once */
            report_generation();
            report(count);
            count = 0;
        }
    }
    report(count);
    return status;
}
