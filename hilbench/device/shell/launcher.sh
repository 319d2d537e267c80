# The launcher: starts a workload once, or over and over with each start timed. framing.py reads what it prints.
#
# A program's output goes through a pipe into a file on the device, so that no sample waits for the link:
#
#   run_workload --output--> keep_output --> the file --> report --> the host
#   run_workload --records-------------------------------------> the host
#
# Descriptors: 3 is the host's input, 4 and 5 are a pipeline's pipes, 6 is the host's output, 7 takes news to
# `report`, 8 appends to the file and 9 reads it.
lead_group "$@"
role=$1 calls=$2 stop_file=$3 pipe_before=$4 pipe_after=$5 free_slots=$6 output_file=$7 folder=$8 exports=$9
shift 9

# In blocks of 512 bytes, or of 1024 in bash. A plain program's output is its result, and the host refuses more
# than 64 MiB. Of the others only the end matters, so their file starts afresh when it is full.
if [ "$role" = plain ]; then OUTPUT_LIMIT=132000; else OUTPUT_LIMIT=8192; fi
# A pipe takes this much in one piece, with the mark before it.
ATOMIC_BYTES=4000
STATUS_KILLED=137
STATUS_OUTPUT_LOST=74

# ---- Running the workload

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

# Standard error is the pipe to keep_output. Standard output is the host's, and only for records.
run_once() (
  eval "$exports"
  case $role in
    runner | timer) exec "$@" ;;
    *) exec "$@" >&2 ;;
  esac
)

# A retail phone forbids FIFOs. So a process holds a nameless pipe, and $pipe_before is a link to it through /proc.
make_pipe() {
  rm -f "$pipe_before"
  true | sh -c 'ln -s /proc/$$/fd/0 "$1" && exec sleep 2000000' sh "$pipe_before" >/dev/null 2>&1 &
  tries_left=500
  until [ -p "$pipe_before" ]; do
    if [ $((tries_left -= 1)) = 0 ]; then
      print_line "the pipe $pipe_before cannot be made"
      kill -s KILL 0
    fi
    sleep 0.01
  done
}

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
    print_line "${mark%:}." >&2
    calls=$((calls - 1))
  done
}

run_workload() {
  [ -z "$folder" ] || cd "$folder" || return
  if [ "$role" = repeated ]; then run_repeatedly "$@"; else run_once "$@"; fi
}

# ---- Keeping its output. The file has no name, so it is reached through /proc, and nothing is left behind.

# A pipe stands before the file because a program that opens /dev/stdout would empty the file.
keep_output() {
  trap "" XFSZ
  until problem=$(ulimit -f $OUTPUT_LIMIT 2>/dev/null; cat 2>&1 >&8); do
    if [ "$role" = plain ]; then
      print_line "lost $problem"
      return
    fi
    print_line "[hilbench dropped the earlier output]" 2>/dev/null >/proc/self/fd/8
    print_line restarted
  done
  print_line drained
}

has_unsent_output() {
  read -r label written_up_to </proc/self/fdinfo/8 && read -r label sent_up_to </proc/self/fdinfo/9 || return 0
  [ "$written_up_to" != "$sent_up_to" ]
}

send_some_output() {
  has_unsent_output 2>/dev/null || return
  if [ "$role" = plain ]; then
    cat <&9
    return
  fi
  # Records may be on their way too, so each line has the mark and is one write.
  dd bs=$ATOMIC_BYTES count=1 <&9 2>/dev/null | {
    while IFS= read -r text; do print_line "${mark}line $text"; done
    print_line "${mark}part $text"
  }
}

# Acts on the news from the other three, and ends with the rest of the output and the program's status.
report() {
  status= problem= shows_since_end=0
  [ "$role" != plain ] || print_line "${mark}output"
  while read -r news detail; do
    case $news in
      ended) status=$detail ;;
      drained) break ;;
      restarted) exec 9</proc/self/fd/8 ;;
      lost)
        status=$STATUS_OUTPUT_LOST problem="hilbench could not keep the output on the device: $detail"
        break
        ;;
      show)
        # A process that the program has left behind holds the pipe open, so it is never drained.
        if [ -n "$status" ] && [ $((shows_since_end += 1)) -gt 1 ]; then break; fi
        send_some_output
        ;;
    esac
  done
  print_line "${mark}output"
  cat <&9
  [ -z "$problem" ] || print_line "$newline$problem"
  print_line "${mark}exit ${status:-$STATUS_KILLED}"
}

# Passes on the host's requests. Even without its guard, the workload ends when the host hangs up.
watch_host() {
  trap "" HUP PIPE
  while read -r line; do print_line "$line"; done
  kill -s KILL 0
}

# ---- The main part

# Every stage has its pipe before any is told to go.
[ -z "$pipe_before" ] || make_pipe
await_go

exec 2>&1 3<&0 6>&1 </dev/null
if ! command exec 8>>"$output_file" 9<"$output_file"; then
  print_line "${mark}exit $STATUS_OUTPUT_LOST"
  exit
fi
rm -f "$output_file"

{
  watch_host <&3 2>/dev/null 6>&- &
  {
    run_workload "$@" 2>&1 >&6 3<&- 6>&- 7>&- 8>&- 9<&-
    print_line "ended $?" >&7
  } | keep_output
} 7>&1 | report
