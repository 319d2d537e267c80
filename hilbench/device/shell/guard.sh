# The guard: the one shell that changes a device, kept open for as long as hilbench is connected.
#
# It evaluates one request a line, so an undo never races a write. An empty line is a heartbeat. When its input
# ends or falls silent, it ends the workloads and applies the undo record of the run.
#
# Descriptor 8 holds a node open for op_hold, and 9 holds the lease. Both end with their last holder, so they are
# closed for every program that could outlive the guard.
mark=$1 state_dir=$2 lease_dir=$3 scratch=$4

EXIT_HOST_GONE=8
EXIT_UNDO_REFUSED=9
# All the waits of one request share this many pauses of 25 ms.
POLLS_PER_REQUEST=20

has_lease=
has_stored_undo=
# The process groups of the workloads, as " PID:START_TIME" each.
groups=

# ---- Replies

# add_to_reply STATUS: $result and its status. The reply goes in one write: a second would wait for a delayed ACK.
add_to_reply() { reply=$reply$result$mark$1$newline; }

# run_step FUNCTION ARGUMENT...
run_step() {
  "$@"
  add_to_reply $?
}

# read_in FOLDER NAME...
read_in() {
  folder=$1
  shift
  for name; do
    read_file "$folder/$name"
    add_to_reply $?
  done
}

# scan PATH...: the path and the text of each one that is a node.
scan() {
  for path; do
    if [ -f "$path" ] || [ -c "$path" ]; then
      reply=$reply$path$newline
      run_step read_file "$path"
    fi
  done
}

# long_request LENGTH: a shell reads a line a byte at a time, but mksh can take a known length in one piece.
long_request() {
  IFS= read -rN "$1" -t "$patience" line || leave $EXIT_HOST_GONE
  case $line in
    *"#end") eval "$line" ;;
    *) leave $EXIT_HOST_GONE ;;
  esac
}

# ---- The steps of steps.py. Each returns a status, and leaves its text or its reason in $result.

op_read() { read_file "$1"; }

op_write() {
  result="No such file or directory"
  [ -e "$1" ] && result=$({ print_line "$2" >"$1"; } 2>&1)
}

op_reinstate() {
  read_file "$1"
  shown=$result
  if [ "$shown" != "$2" ]; then
    op_write "$1" "$2" || return
  fi
  result=$shown
}

op_pause() {
  result=
  [ "$1" = 0 ] || sleep "$1" 8>&- 9>&-
}

op_command() {
  # The status travels in the output: toybox 0.8.9's timeout gives 127 for a command that ends quickly.
  report_status='trap "kill -s KILL \$!" TERM; "$@" & wait $!; echo "$0$?"'
  result=$(timeout 10 sh -c "$report_status" "$mark" "$@" 2>&1 </dev/null 8>&- 9>&-)
  command_status=${result##*"$mark"}
  [ "$command_status" != "$result" ] || command_status="timed out"
  result=${result%"$mark"*}
  result=${result%"$newline"}
  [ "$command_status" = 0 ]
}

op_hold() {
  result="cannot be opened"
  [ -w "$1" ] && command exec 8>"$1" && result=$({ print_line "$2" >&8; } 2>&1)
}

op_drop() {
  result=
  exec 8>&-
}

op_await() { poll "$2" read_file "$1"; }

op_await_property() { poll "$2" op_command getprop "$1"; }

op_note() { :; }

# poll PATTERN FUNCTION ARGUMENT...: until the function's $result matches.
poll() {
  pattern=$1
  shift
  while "$@"; do
    case $result in $pattern) return 0 ;; esac
    [ "$polls_left" -gt 0 ] || break
    polls_left=$((polls_left - 1))
    sleep 0.025 8>&- 9>&-
  done
  return 1
}

# ---- Files and the lease

# make_folders OWNER FOLDER...: root acts on what is in them, so they must be OWNER's or root's, and no links.
make_folders() {
  owner=$1
  shift
  for folder; do
    if mkdir -p -m 755 "$folder" && [ "$(stat -c %u "$folder")" = "$(id -u)" ]; then
      chown "$owner" "$folder"
    fi
    result="$folder cannot be made, or belongs to another user"
    [ ! -L "$folder" ] || return 1
    case $(stat -c %u "$folder") in
      "$owner" | 0) ;;
      *) return 1 ;;
    esac
  done
  result=
}

# replace_file FILE TEXT: atomically. `set -C` refuses a link that someone has put in the draft's place.
replace_file() {
  result=$({ rm -f "$1.new" && (set -C; print_line "$2" >"$1.new") && mv -f "$1.new" "$1"; } 2>&1)
}

# take_lease HOLDER BOOT_ID: status 1 if another guard has it, and 2 if it cannot be had at all.
# The kernel drops the lock when this shell dies, so a lease cannot go stale.
take_lease() {
  result="it has no flock command"
  command -v flock >/dev/null || return 2
  result="cannot use $lease_dir"
  mkdir -m 777 "$lease_dir"
  command exec 9<"$lease_dir" || return 2
  if ! flock -n 9 9<&9; then
    read_file "$lease_dir/holder"
    return 1
  fi
  has_lease=1 boot_id=$2
  rm -f "$lease_dir/holder"
  (set -C; print_line "$1, guard $$" >"$lease_dir/holder")
  # A guard that was killed has left its workloads running.
  if read_file "$state_dir/groups" && [ "${result%% *}" = "$boot_id" ]; then
    groups=${result#"$boot_id"}
    end_all_groups
  fi
  result=
}

# When init stops adbd, as some phones do on unplugging, it kills adbd's whole cgroup.
leave_cgroup() {
  op_write /sys/fs/cgroup/cgroup.procs $$
  op_write /acct/cgroup.procs $$
}

make_fifo() {
  result=$(umask 0; [ -p "$1" ] || mkfifo "$1" 2>&1) && return
  result="a pipeline needs FIFOs: $result"
  return 1
}

# ---- Workloads

# own_group PID
own_group() {
  read_process "$1" || return
  groups="$groups $1:$process_start"
  replace_file "$state_dir/groups" "$boot_id$groups"
}

# end_group PID
end_group() {
  other_groups=
  for group in $groups; do
    if [ "${group%:*}" != "$1" ]; then
      other_groups="$other_groups $group"
    # The start time tells the leader from a later process with its number.
    elif ! read_process "$1" || [ "$process_start" = "${group#*:}" ]; then
      kill -s KILL -- "-$1" || kill -KILL "-$1"
    fi
  done
  groups=$other_groups result=
}

end_all_groups() {
  for each_group in $groups; do
    end_group "${each_group%:*}"
  done
  rm -f "$state_dir/groups"
}

# peak_memories PID: the VmHWM in kB of each process that it has started.
peak_memories() {
  peaks=
  if [ -e "/proc/$1/task/$1/children" ]; then
    add_peaks_below "$1"
  else
    for pid in $(pgrep -s "$1"); do
      [ "$pid" = "$1" ] || add_peak "$pid"
    done
  fi
  result=$peaks
}

add_peaks_below() {
  read_file "/proc/$1/task/$1/children"
  for pid in $result; do
    add_peak "$pid"
    add_peaks_below "$pid"
  done
}

add_peak() {
  read_file "/proc/$1/status"
  case $result in *VmHWM:*)
    result=${result#*VmHWM:}
    peaks="$peaks ${result%%kB*}"
    ;;
  esac
}

# ---- Undoing. undo.py has the format of a record.

# store_record LAYER TEXT: an empty text removes it.
store_record() {
  [ "$1" != run ] || has_stored_undo=1
  if [ -n "$2" ]; then
    replace_file "$state_dir/undo.$1" "$2"
  else
    result=$(rm -f "$state_dir/undo.$1" 2>&1)
  fi
}

# Fails if a step is refused. The record then stays for the next command.
apply_run_record() {
  was_refused= polls_left=$POLLS_PER_REQUEST
  # Descriptor 7 holds the record, so that no step can read it as its input.
  while IFS= read -r record_line <&7; do
    eval "set -- $record_line"
    [ "$1" != hilbench-undo ] || continue
    step=$3
    shift 3
    "op_$step" "$@" && continue
    # A wait that runs out is no refusal: a thermal cap can hide a limit that was set.
    case $step in
      await*) ;;
      *) was_refused=1 ;;
    esac
  done 7<"$state_dir/undo.run"
  [ -z "$was_refused" ] && rm -f "$state_dir/undo.run"
}

# leave EXIT_STATUS
leave() {
  trap : INT TERM
  exit_status=$1
  if [ -n "$has_lease" ]; then
    end_all_groups
    if [ -n "$has_stored_undo" ] && [ -e "$state_dir/undo.run" ]; then
      apply_run_record || exit_status=$EXIT_UNDO_REFUSED
    fi
    rm -rf "$scratch" "$lease_dir/holder"
  fi
  exit "$exit_status"
}

# ---- The main loop

exec 2>/dev/null
umask 022
trap "" HUP PIPE
trap "leave $EXIT_HOST_GONE" INT TERM
while read_from_host; do
  [ -n "$line" ] || continue
  reply= polls_left=$POLLS_PER_REQUEST
  eval "$line"
  print_line "$reply$mark."
done
leave $EXIT_HOST_GONE
