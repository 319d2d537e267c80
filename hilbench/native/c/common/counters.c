/* Neither RUSAGE_SELF nor a CPU-time clock is read. They bring the scheduler's accounts up to date, and from Linux 6.6
   that ends a used-up time slice on the spot: a rival would run between the calls, and vanish from their times. */
#define _GNU_SOURCE
#include "counters.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "records.h"

#define READ_EVERY_NS 100000 /* for each thread at work, so that short calls share a reading */
/* After a model has emptied the caches a reading costs several times more, and a few typical calls then share one. */
#define BUDGET_NS 3000 /* for each call */
#define MOST_SHARING 8
#define PAUSE_NS 20000
#define LONGEST_SURVEY_GAP_NS NS_PER_S
#define MOST_THREADS 256
#define IDLE_BELOW 20 /* a thread with less than this fraction of the busiest one's CPU time does not hold calls up */
#define BRIEF_LAUNCH_NS 10000000
#define NOTABLE_WAIT_NS 500000
#define PROCESSOR_FIELD 39

typedef struct {
    int64_t cpu_ns, wait_ns;
} Schedstat;

typedef struct {
    int id, file;
    bool is_alive, is_working;
    int64_t surveyed_cpu_ns, used_ns;
    Schedstat last;
} Thread;

static Thread threads[MOST_THREADS]; /* the first makes the calls */
static int thread_count;
static int64_t allowed_cores, survey_at_ns, survey_gap_ns;

static struct rusage last_usage;
static int64_t counted_until_ns, active_at_ns, read_at_ns, unread_calls, naps, last_core;
static int64_t typical_ns, sharing_calls;

bool counters_are_wanted(void) {
    const char *setting = getenv("HILBENCH_COUNTERS");
    return !setting || strcmp(setting, "0");
}

/* printf would cost more than the reading did. */
void report_counters(const Counters *counters) {
    int64_t values[sizeof *counters / sizeof(int64_t)];
    char line[sizeof values * 3], *end = line + sizeof line, *at = end;
    memcpy(values, counters, sizeof values);
    *--at = '\n';
    for (size_t index = sizeof values / sizeof *values; index--; *--at = ' ') {
        if (values[index] < 0) *--at = '-';
        else do *--at = (char)('0' + values[index] % 10);
            while (values[index] /= 10);
    }
    fputs("@hb counters", stdout);
    fwrite(at, 1, (size_t)(end - at), stdout);
}

static int open_in_proc(const char *folder, int id, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "%s/%d/%s", folder, id, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_text(int file, char *text, size_t room) {
    ssize_t length = pread(file, text, room - 1, 0);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

/* A kernel that does not keep these has no such file, or says "0 0 0". */
static bool read_schedstat(int file, Schedstat *into) {
    char text[72], *rest;
    if (!read_text(file, text, sizeof text) || !strcmp(text, "0 0 0\n")) return false;
    into->cpu_ns = strtoll(text, &rest, 10);
    into->wait_ns = strtoll(rest, NULL, 10);
    return true;
}

static int64_t count_allowed_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : UNOBSERVED;
}

static int64_t larger(int64_t one, int64_t other) { return one > other ? one : other; }

static void watch(int id) {
    for (int index = 0; index < thread_count; index++)
        if (threads[index].id == id) return;
    if (thread_count < MOST_THREADS)
        threads[thread_count++] = (Thread){.id = id, .file = open_in_proc("/proc/self/task", id, "schedstat")};
}

/* Finds the threads that have worked since the last survey. Only those are read after each call. */
static void survey_threads(int64_t time_ns) {
    watch(getpid());
    DIR *folder = opendir("/proc/self/task");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.') watch(atoi(entry->d_name));
    if (folder) closedir(folder);

    int64_t most_ns = 0;
    for (Thread *each = threads; each < threads + thread_count; each++) {
        each->is_alive = read_schedstat(each->file, &each->last);
        each->used_ns = each->last.cpu_ns - each->surveyed_cpu_ns;
        each->surveyed_cpu_ns = each->last.cpu_ns;
        most_ns = larger(most_ns, each->used_ns);
    }
    for (Thread *each = threads + thread_count - 1; each > threads; each--) {
        /* At first the times include the loading, and tell nothing. */
        each->is_working = !survey_gap_ns || each->used_ns * IDLE_BELOW > most_ns;
        if (each->is_alive) continue;
        close(each->file);
        *each = threads[--thread_count];
    }
    allowed_cores = count_allowed_cores();
    survey_gap_ns = survey_gap_ns ? 4 * survey_gap_ns : LONGEST_SURVEY_GAP_NS / 16;
    if (survey_gap_ns > LONGEST_SURVEY_GAP_NS) survey_gap_ns = LONGEST_SURVEY_GAP_NS;
    survey_at_ns = time_ns + survey_gap_ns;
}

static void add_workers(Counters *counters) {
    for (Thread *each = threads + 1; each < threads + thread_count; each++) {
        Schedstat before = each->last;
        if (!each->is_working || !read_schedstat(each->file, &each->last)) continue;
        counters->cpu_ns += each->last.cpu_ns - before.cpu_ns;
        counters->wait_ns = larger(counters->wait_ns, each->last.wait_ns - before.wait_ns);
        counters->threads++;
    }
}

/* What was counted between the last reading and `time_ns`. */
static Counters take_reading(int64_t time_ns) {
    struct rusage usage = last_usage;
    getrusage(RUSAGE_THREAD, &usage);
    /* A thread that never left its core has not waited for one, nor moved. */
    bool has_left =
        !counted_until_ns || usage.ru_nivcsw != last_usage.ru_nivcsw || usage.ru_nvcsw != last_usage.ru_nvcsw;
    if (has_left) last_core = sched_getcpu();
    Counters counters = {
        .calls = unread_calls,
        .preemptions = usage.ru_nivcsw - last_usage.ru_nivcsw,
        .sleeps = larger(usage.ru_nvcsw - last_usage.ru_nvcsw - naps, 0),
        .minor_faults = usage.ru_minflt - last_usage.ru_minflt,
        .major_faults = usage.ru_majflt - last_usage.ru_majflt,
        .core = last_core,
        .threads = 1,
        .allowed_cores = allowed_cores,
    };
    if (threads->is_alive) {
        Schedstat before = threads->last;
        if (has_left) read_schedstat(threads->file, &threads->last);
        counters.wait_ns = threads->last.wait_ns - before.wait_ns;
        /* The kernel's own figure lags by up to a tick. A thread that did not sleep ran whenever it did not wait. */
        int64_t ran_ns = counters.sleeps ? threads->last.cpu_ns - before.cpu_ns
                                         : time_ns - counted_until_ns - counters.wait_ns;
        counters.cpu_ns = larger(ran_ns, 0);
        threads->last.cpu_ns = before.cpu_ns + counters.cpu_ns;
        add_workers(&counters);
    } else counters.cpu_ns = counters.wait_ns = counters.threads = UNOBSERVED;
    last_usage = usage;
    counted_until_ns = time_ns;
    unread_calls = naps = 0;
    active_at_ns = now_ns();
    return counters;
}

void resume_counting(void) {
    int64_t time_ns = now_ns();
    if (time_ns - active_at_ns < PAUSE_NS && (unread_calls || time_ns < survey_at_ns)) return;
    if (time_ns >= survey_at_ns) survey_threads(time_ns);
    take_reading(now_ns());
    read_at_ns = sharing_calls = 0; /* or calls with a pause after each would never be read */
}

void discount_nap(int64_t until_ns) {
    naps++;
    counted_until_ns = until_ns;
}

/* Against a running median, which takes a small step towards each call. */
static bool is_slow(int64_t call_ns) {
    if (!typical_ns || typical_ns > 2 * call_ns) typical_ns = call_ns; /* the first call is often slow */
    typical_ns += (call_ns > typical_ns ? 1 : -1) * (typical_ns / 32 + 1);
    return call_ns > typical_ns + typical_ns / 6;
}

Counters count_call(int64_t start_ns, int64_t end_ns, bool pause_follows) {
    unread_calls++;
    active_at_ns = end_ns;
    if (end_ns < read_at_ns) return (Counters){0};
    if (!is_slow(end_ns - start_ns) && !pause_follows && unread_calls < sharing_calls) return (Counters){0};
    Counters counters = take_reading(end_ns);
    sharing_calls = (active_at_ns - end_ns) / BUDGET_NS + 1;
    if (sharing_calls > MOST_SHARING) sharing_calls = MOST_SHARING;
    read_at_ns = end_ns + READ_EVERY_NS * larger(counters.threads, 1);
    return counters;
}

/* The second field is the program's name in brackets, which may hold anything. */
static int64_t last_core_of(pid_t process) {
    char text[1024];
    int file = open_in_proc("/proc", process, "stat");
    char *at = read_text(file, text, sizeof text) ? strrchr(text, ')') : NULL;
    close(file);
    for (int field = 2; at && field < PROCESSOR_FIELD; field++) at = strchr(at + 1, ' ');
    return at ? atoi(at) : UNOBSERVED;
}

static int64_t in_ns(struct timeval time) { return time.tv_sec * NS_PER_S + time.tv_usec * INT64_C(1000); }

Counters count_launch(pid_t child, int64_t call_ns) {
    static int64_t launches_to_skip;
    Schedstat own = {0};
    bool is_kept = false;
    int64_t core = UNOBSERVED;
    /* Looking into /proc slows the next launch, so it is rare while launches are brief, typical and undisturbed. */
    if (is_slow(call_ns) || call_ns > BRIEF_LAUNCH_NS || launches_to_skip-- == 0) {
        int file = open_in_proc("/proc", child, "schedstat");
        is_kept = read_schedstat(file, &own);
        close(file);
        core = last_core_of(child);
        launches_to_skip = own.wait_ns < NOTABLE_WAIT_NS ? MOST_SHARING - 1 : 0;
    }
    struct rusage usage;
    if (wait4(child, NULL, 0, &usage) < 0) return (Counters){0};
    int64_t cpu_ns = in_ns(usage.ru_utime) + in_ns(usage.ru_stime);
    /* wait4 sums up the child's threads and descendants, but /proc shows only its first thread. */
    bool worked_alone = is_kept && own.cpu_ns * 10 >= cpu_ns * 9;
    return (Counters){
        .calls = 1,
        .cpu_ns = cpu_ns,
        .wait_ns = worked_alone ? own.wait_ns : UNOBSERVED,
        .preemptions = usage.ru_nivcsw,
        .sleeps = usage.ru_nvcsw,
        .minor_faults = usage.ru_minflt,
        .major_faults = usage.ru_majflt,
        .core = worked_alone ? core : UNOBSERVED,
        .threads = UNOBSERVED,
        .allowed_cores = count_allowed_cores(),
    };
}
