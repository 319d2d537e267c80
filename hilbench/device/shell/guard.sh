# The guard: the one shell that changes a device, kept open for as long as hilbench is connected.
#
# It evaluates one request a line, so an undo never races a write. An empty line is a heartbeat. When its input
# ends or falls silent, it ends the workloads and applies the undo record of the run.
#
# Descriptor 8 holds a node open for op_hold, and 7 and 9 hold the lease. Each ends with its last holder, so they
# are closed for every program that could outlive the guard.
owner=$1 work_dir=$2 state_dir=$3 lease_dir=$4 lasting_dir=$5 scratch=$6 stop_file=$7

EXIT_HOST_GONE=8
EXIT_UNDO_REFUSED=9
EXIT_LEASE_LOST=10
# All the waits of one request share this many pauses of 25 ms.
POLLS_PER_REQUEST=20

has_lease= was_wiped=
# The undo records are kept here as well as in files, which others may delete.
run_record= held_record=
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
  [ "$1" = 0 ] || sleep "$1" 7>&- 8>&- 9>&-
}

op_command() {
  # The status travels in the output: toybox 0.8.9's timeout gives 127 for a command that ends quickly.
  report_status='mark=$1; shift; trap "kill -s KILL \$!" TERM; "$@" & wait $!; echo "$mark$?"'
  result=$(timeout 10 sh -c "$report_status" sh "$mark" "$@" 2>&1 </dev/null 7>&- 8>&- 9>&-)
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
    sleep 0.025 7>&- 8>&- 9>&-
  done
  return 1
}

# ---- Files and the lease

# make_folder OWNER FOLDER: root acts on what is in it, so it must be OWNER's or root's, and no link.
make_folder() {
  if mkdir -p -m 755 "$2" && [ ! -L "$2" ] && [ -O "$2" ]; then
    chown -h "$1" "$2"
  fi
  result="$2 cannot be made, or belongs to another user"
  [ ! -L "$2" ] || return 1
  case $(stat -c %u "$2") in
    "$1" | 0) result= ;;
    *) return 1 ;;
  esac
}

make_folders() {
  make_folder "$owner" "$work_dir" && make_folder "$owner" "$work_dir/files" || return
  [ "$state_dir" = "$work_dir" ] || make_folder 0 "$state_dir"
}

# is_empty_folder FOLDER: without starting a program.
is_empty_folder() {
  [ -d "$1" ] && [ -r "$1" ] && [ ! -L "$1" ] || return
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -e "$entry" ] || [ -L "$entry" ]; then return 1; fi
  done
}

clear_scratch() {
  repair_folders
  result=
  is_empty_folder "$scratch" && return
  rm -rf "$scratch"
  make_folder "$owner" "$scratch"
}

# remove_file FILE: `rm` is a program, and takes a few milliseconds even to find nothing.
remove_file() {
  if [ -e "$1" ] || [ -L "$1" ]; then rm -f "$1"; fi
}

# replace_file FILE TEXT: atomically. `set -C` refuses a link that someone has put in the draft's place.
replace_file() {
  result=$({ remove_file "$1.new" && (set -C; print_line "$2" >"$1.new") && mv -f "$1.new" "$1"; } 2>&1)
}

# lock_input: status 1 if another process has locked the standard input, and 2 if flock fails.
# mksh before R57, as in Android 8 and 9, hands a program no descriptor above 2 that `exec` has opened.
lock_input() {
  result=$(flock -n 0 2>&1) && return
  [ -z "$result" ] && return 1
  return 2
}

lock_lease_dir() {
  result="cannot use $lease_dir"
  mkdir -m 777 "$lease_dir"
  command exec 9<"$lease_dir" || return 2
  lock_input <&9
}

# A lock on a deleted folder keeps nobody out, so a folder that lab scripts only empty is locked too.
lock_lasting_dir() {
  [ -n "$lasting_dir" ] && command exec 7<"$lasting_dir" || return 0
  lock_input <&7
}

write_holder() {
  rm -f "$lease_dir/holder"
  (set -C; print_line "$holder, guard $$" >"$lease_dir/holder")
}

# take_lease HOLDER BOOT_ID: status 1 if another guard has it, and 2 if it cannot be had at all.
# The kernel drops the locks when this shell dies, so a lease cannot go stale.
take_lease() {
  holder=$1 boot_id=$2
  result="it has no flock command"
  command -v flock >/dev/null || return 2
  make_folders || return 2
  lock_lasting_dir && lock_lease_dir
  lock_status=$?
  if [ $lock_status != 0 ]; then
    exec 7<&- 9<&-
    [ $lock_status = 2 ] || read_file "$lease_dir/holder"
    return $lock_status
  fi
  has_lease=1
  write_holder
  read_file "$state_dir/undo.held"
  held_record=$result
  # A guard that was killed has left its workloads running.
  if read_file "$state_dir/groups" && [ "${result%% *}" = "$boot_id" ]; then
    groups=${result#"$boot_id"}
    end_all_groups
  fi
  make_folder "$owner" "$scratch" || return 2
}

is_wiped() {
  [ -n "$has_lease" ] || return 1
  [ ! -d "$scratch" ] || [ ! -d "$state_dir" ] || [ ! -d "$lease_dir" ]
}

# After `rm -rf /data/local/tmp/*` and the like: the folders, the lease and the records are put back.
repair_folders() {
  is_wiped || return 0
  make_folders || return
  if [ ! "$lease_dir" -ef /proc/$$/fd/9 ] && ! lock_lease_dir; then
    has_lease=
    leave $EXIT_LEASE_LOST
  fi
  make_folder "$owner" "$scratch"
  write_holder
  write_groups
  [ -z "$run_record" ] || replace_file "$state_dir/undo.run" "$run_record"
  [ -z "$held_record" ] || replace_file "$state_dir/undo.held" "$held_record"
}

# Only at the second heartbeat: a file made while `rm` is still at work would make it fail.
repair_folders_when_idle() {
  if ! is_wiped; then
    was_wiped=
  elif [ -z "$was_wiped" ]; then
    was_wiped=1
  else
    repair_folders
  fi
}

# When init stops adbd, as some phones do on unplugging, it kills adbd's whole cgroup.
leave_cgroup() {
  op_write /sys/fs/cgroup/cgroup.procs $$
  op_write /acct/cgroup.procs $$
}

# ---- Workloads

prepare_launch() {
  repair_folders
  remove_file "$stop_file"
}

# The file is empty, so that a full device has room for it.
create_stop_file() {
  repair_folders
  [ -e "$stop_file" ] || result=$({ set -C; true >"$stop_file"; } 2>&1)
}

# For the next guard, should this one be killed. A full device is no reason to refuse a workload.
write_groups() {
  [ -z "$has_lease" ] || replace_file "$state_dir/groups" "$boot_id$groups" || true
}

# own_group PID
own_group() {
  read_process "$1" || return 0
  groups="$groups $1:$process_start"
  write_groups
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
  [ -z "$has_lease" ] || rm -f "$state_dir/groups"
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
  repair_folders
  if [ -n "$2" ]; then
    replace_file "$state_dir/undo.$1" "$2" || return
  else
    result=$(rm -f "$state_dir/undo.$1" 2>&1) || return
  fi
  if [ "$1" = run ]; then run_record=$2; else held_record=$2; fi
}

# Fails if a step is refused.
apply_run_record() {
  was_refused= polls_left=$POLLS_PER_REQUEST
  lines_left=$run_record$newline
  while [ -n "$lines_left" ]; do
    record_line=${lines_left%%"$newline"*}
    lines_left=${lines_left#*"$newline"}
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
  done
  [ -z "$was_refused" ]
}

# leave EXIT_STATUS. The last reply repeats it, because Magisk's su gives 0 for a shell that was killed.
leave() {
  trap : INT TERM
  exit_status=$1
  end_all_groups
  if [ -n "$run_record" ]; then
    if apply_run_record; then
      run_record=
      [ -z "$has_lease" ] || rm -f "$state_dir/undo.run"
    else
      exit_status=$EXIT_UNDO_REFUSED
    fi
  fi
  # What is still to be undone stays for the next command.
  [ -z "$run_record$held_record" ] || repair_folders
  [ -z "$has_lease" ] || rm -rf "$scratch" "$lease_dir/holder"
  print_line "left $exit_status$mark."
  exit "$exit_status"
}

# ---- The main loop

exec 2>/dev/null
umask 022
trap "" HUP PIPE
trap "leave $EXIT_HOST_GONE" INT TERM
print_line "pid $$$mark."
while read_from_host; do
  if [ -z "$line" ]; then
    repair_folders_when_idle
  else
    reply= polls_left=$POLLS_PER_REQUEST
    eval "$line"
    print_line "$reply$mark."
  fi
done
leave $EXIT_HOST_GONE
