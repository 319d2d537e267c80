/* Samples nodes at a steady rate, or times repeated launches of a program. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nodes.h"
#include "records.h"
#include "timing.h"

static const char USAGE[] =
    "usage: hilbench-sampler nodes HZ [[--whole] PATH]... | "
    "launches [--output-to-stderr] [--direct FILE LINE] " PACE_USAGE " -- PROGRAM...";

/* Keeps what a launched program prints apart from the records. */
static bool output_to_stderr;
/* With --direct, the program is the words of a shell line, and FILE is what the shell would execute for them. The
   line goes to the shell after all if FILE cannot be executed: the shell may know how, or else says why not. */
static const char *volatile direct_file;
static char *shell_argv[] = {"sh", "-c", NULL, NULL};
static pid_t last_child;

static void allow_many_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

__attribute__((noreturn)) static void sample(Node *nodes, int count, double rate_hz) {
    double period_ns = 1e9 / rate_hz;
    int64_t first_ns = now_ns(), report_at_ns = 0;
    for (int64_t time_ns = first_ns;; time_ns = now_ns()) {
        fputs("@hb tick ", stdout);
        put_seconds(time_ns);
        for (int index = 0; index < count; index++) {
            putchar('\t');
            put_value(&nodes[index]);
        }
        putchar('\n');

        /* A deadline that was missed is left out: catching up would only read the same moment twice. */
        int64_t next = (int64_t)((double)(now_ns() - first_ns) / period_ns) + 1;
        int64_t deadline_ns = first_ns + (int64_t)((double)next * period_ns) + 1;
        if (deadline_ns >= report_at_ns) {
            send_records();
            report_at_ns = deadline_ns + REPORT_EVERY_NS;
        }
        sleep_until(deadline_ns);
    }
}

__attribute__((noreturn)) static void sample_nodes(int count, char **words) {
    double rate_hz = number_within("the rate", words[0], 1e-6, 1e6);
    Node *nodes = allocate((size_t)count, sizeof *nodes);
    int found = 0;
    for (int index = 1; index < count; index++) {
        bool whole = !strcmp(words[index], "--whole");
        if (whole && ++index == count) fail("%s", USAGE);
        nodes[found++] = (Node){.path = words[index], .whole = whole, .descriptor = -1};
    }
    allow_many_descriptors();
    sample(nodes, found, rate_hz);
}

/* Returns what a shell would have in `$?`. Android has posix_spawn only from version 9. */
static int launch(void *words) {
    pid_t child = vfork();
    if (child == 0) {
        if (output_to_stderr) dup2(2, 1);
        if (direct_file) execv(direct_file, words);
        direct_file = NULL; /* for the parent too, whose memory this is */
        char **argv = shell_argv[2] ? shell_argv : words;
        execvp(*argv, argv);
        int cause = errno;
        fprintf(stderr, "%s: %s\n", *argv, strerror(cause));
        _exit(cause == ENOENT ? 127 : 126);
    }
    siginfo_t ending;
    if (child < 0 || waitid(P_PID, (unsigned)child, &ending, WEXITED | WNOWAIT) < 0)
        fail("no process could be started: %s", strerror(errno));
    last_child = child;
    return ending.si_status + (ending.si_code == CLD_EXITED ? 0 : 128);
}

static Counters reap(int64_t call_ns) {
    if (counters_are_wanted()) return count_launch(last_child, call_ns);
    wait4(last_child, NULL, 0, NULL);
    return (Counters){0};
}

static int time_launches(char **words) {
    Pace pace = UNTIL_STOPPED;
    pace.finish_launch = reap;
    output_to_stderr = *words && !strcmp(*words, "--output-to-stderr");
    if (output_to_stderr) words++;
    if (*words && !strcmp(*words, "--direct") && words[1] && words[2]) {
        direct_file = strchr(words[1], '/') ? words[1] : NULL;
        shell_argv[2] = words[2];
        words += 3;
    }
    for (int taken; *words && (taken = take_pace_flag(&pace, words));) words += taken;
    if (!words[0] || strcmp(words[0], "--") || !words[1]) fail("%s", USAGE);
    int status = time_calls(launch, words + 1, pace, 0);
    if (direct_file) info_text("launch", "direct");
    return status;
}

int main(int argc, char **argv) {
    say_hello("native");
    if (argc > 2 && !strcmp(argv[1], "nodes")) sample_nodes(argc - 2, argv + 2);
    if (argc > 2 && !strcmp(argv[1], "launches")) return time_launches(argv + 2);
    fail("%s", USAGE);
}
