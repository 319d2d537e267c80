"""What Perfetto is asked to record, as the text that `perfetto --txt` reads."""

_EVENTS = (
    "sched/sched_switch",
    "sched/sched_waking",
    "power/cpu_frequency",
    "power/cpu_idle",
    "power/gpu_frequency",
    "power/gpu_work_period",
    "kgsl/gpu_frequency",
    "kgsl/adreno_cmdbatch_retired",
    "devfreq/devfreq_frequency",
    "devfreq/devfreq_monitor",
    "thermal/thermal_temperature",
    "thermal/cdev_update",
)


# Without the apps, a counter that the user's app writes is not recorded.
_ATRACE = 'atrace_categories: "nnapi" atrace_apps: "*"'


def _config(ftrace: str = "", polled: str = "") -> str:
    events = " ".join(f'ftrace_events: "{event}"' for event in _EVENTS)
    sources = [
        f'name: "linux.ftrace" ftrace_config {{ {events} {_ATRACE} {ftrace} }}',
        'name: "linux.process_stats"',
        *([f'name: "linux.sys_stats" sys_stats_config {{ {polled} }}'] if polled else []),
    ]
    lines = ["buffers { size_kb: 65536 }", *(f"data_sources {{ config {{ {s} }} }}" for s in sources)]
    return "\n".join(lines)


_COMPACT = "compact_sched { enabled: true }"
# A locked clock never changes, so only polling shows it.
_CLOCKS = "cpufreq_period_ms: 250 devfreq_period_ms: 250"

# The parser refuses a field that it does not know, so each asks for less than the one before.
PERFETTO_CONFIGS = (
    _config(_COMPACT, f"{_CLOCKS} gpufreq_period_ms: 250 thermal_period_ms: 1000"),
    _config(_COMPACT, _CLOCKS),
    _config(),
)
