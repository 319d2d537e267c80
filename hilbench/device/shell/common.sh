# Shared by the scripts of this folder. They must run in mksh, bash, dash and busybox ash.
#
# The host sets these before it:
#   $shell           the shell that runs the script
#   $source          the script's own text
#   $mark            a random text that no node and no program prints
#   $patience        the seconds of silence after which the host counts as gone
#   $can_time_reads  1 if `read` has the option -t
#
# Functions hand back text in $result, since $(...) would start a process.
# mksh's arithmetic is 32-bit, so times and frequencies pass through as text.
newline="
"

# print_line TEXT: as it is, and with a builtin. On Android, printf is a program.
# read_file FILE: into $result, without its last newline. Fails if it cannot be read or is empty.
if [ -n "$KSH_VERSION" ]; then
  print_line() { print -r -- "$1"; }
  read_file() {
    result=
    IFS= read -rN -1 result <"$1"
    result=${result%"$newline"}
    [ -n "$result" ]
  }
else
  print_line() { printf "%s\n" "$1"; }
  read_file() {
    result= file_line=
    while IFS= read -r file_line || [ -n "$file_line" ]; do
      result=$result$file_line$newline
      # After a read error bash leaves the variable as it was, and the loop would never end.
      file_line=
    done <"$1"
    result=${result%"$newline"}
    [ -n "$result" ]
  }
fi

# read_from_host: the next line into $line. Fails at the end of input, or after $patience seconds of silence.
if [ "$can_time_reads" = 1 ]; then
  read_from_host() { IFS= read -r -t "$patience" line; }
else
  read_from_host() {
    # A plus sign marks success, because toybox's timeout can give a wrong status.
    line=$(timeout "$patience" sh -c 'IFS= read -r line && printf +%s "$line"' 7>&- 8>&- 9>&-)
    [ -n "$line" ] && line=${line#+}
  }
fi

# read_process PID: set $process_group and $process_start. Fails if there is no such process.
read_process() {
  { read -r process_stat <"/proc/$1/stat"; } 2>/dev/null || return
  # The program's name, in brackets, may hold spaces, so fields count from its end.
  set -- ${process_stat##*) }
  process_group=$3 process_start=${20}
}

# lead_group "$@": start this script again as the leader of a process group, unless it is one.
lead_group() {
  read_process $$
  [ "$process_group" != $$ ] || return 0
  # Android's setsid forks and returns at once. So this waits until nobody holds descriptor 5 any more.
  { leader_status=$(setsid "$shell" -c "$source" "$0" "$source" "$@" 5>&1 >&4 4>&-; echo $?); } 4>&1
  exit "$leader_status"
}

# await_go: tell the host the group, and wait until the guard owns it and the host says go. Else the group ends.
await_go() {
  print_line "${mark}pid $$"
  read_from_host && [ "$line" = owned ] || kill -s KILL 0
  # From here on, the guard ends this script if the host falls silent.
  read -r line && [ "$line" = go ] || kill -s KILL 0
}
