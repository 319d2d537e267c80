# The launcher: starts a workload once, or over and over with each start timed.
await_go "$@"
repeat=$1 calls=$2 stop_file=$3 pipe_before=$4 pipe_after=$5 free_slots=$6 folder=$7 exports=$8
shift 8

# Even without its guard, the workload ends when the host hangs up.
watch_host() {
  trap "" HUP
  while read -r line; do :; done
  kill -s KILL 0
}

# read_clock: into $now, by the finest clock that this shell has. $timer is its name and its resolution.
if [ -n "$EPOCHREALTIME" ]; then
  timer="shell 0.000001"
  read_clock() { now=$EPOCHREALTIME; }
elif [ "$(date +%N)" -ge 0 ] 2>/dev/null; then
  timer="date 0.001"
  read_clock() { now=$(date +%s.%N); }
else
  timer="uptime 0.01"
  read_clock() { read -r now idle </proc/uptime; }
fi

# /proc/uptime counts in steps of 10 ms, so the two clocks are compared just as it steps.
anchor_clock() {
  read -r earlier idle </proc/uptime || return
  while read -r uptime idle </proc/uptime && [ "$uptime" = "$earlier" ]; do :; done
  read_clock
  print_line "@hb hello 1 $timer$newline@hb anchor $now $uptime"
}

run_once() (
  eval "$exports"
  exec "$@"
)

# In a pipeline, a call takes a token from descriptor 4, unless a slot is free, and then puts one into 5.
run_repeatedly() {
  anchor_clock
  if [ -n "$pipe_before" ]; then
    # Both ways, so that no stage waits for another to open it, or fails when that one has ended.
    command exec 4<>"$pipe_before" 5<>"$pipe_after" || return
  fi
  while [ "$calls" != 0 ] && [ ! -e "$stop_file" ]; do
    if [ -n "$pipe_before" ] && [ $((free_slots -= 1)) -lt 0 ]; then
      read -r token <&4
    fi
    read_clock
    began=$now
    run_once "$@" || return
    read_clock
    print_line "@hb sample - $began $now"
    [ -z "$pipe_before" ] || echo >&5
    calls=$((calls - 1))
  done
}

run_workload() {
  [ -z "$folder" ] || cd "$folder" || return
  if [ "$repeat" = 1 ]; then run_repeatedly "$@"; else run_once "$@"; fi
}

# Descriptor 3 carries the host's input past the shell, which gives a background job none.
exec 2>&1 3<&0 </dev/null
watch_host <&3 >/dev/null 2>&1 &
exec 3<&-

run_workload "$@"
print_line "@hb exit $?"
