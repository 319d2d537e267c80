# Shared by the guard, the launcher and the sampler. It must run in mksh, bash, dash and busybox ash.
# mksh's arithmetic is 32-bit, so times and frequencies pass through as text.
nl='
'

# say: print one line as it is, without starting a process.
# slurp FILE: put the file in $v, or fail if it cannot be read.
if [ -n "$KSH_VERSION" ]; then
  say() { print -r -- "$1"; }
  slurp() { v=; IFS= read -rN -1 v <"$1"; v=${v%"$nl"}; [ -n "$v" ]; }
else
  say() { printf '%s\n' "$1"; }
  slurp() {
    v= part=
    while IFS= read -r part || [ -n "$part" ]; do v=$v$part$nl; done <"$1"
    v=${v%"$nl"}; [ -n "$v" ]
  }
fi

# next_line: read $line, or fail at the end of input or after $patience seconds of silence.
if [ "$can_time_reads" = 1 ]; then
  next_line() { IFS= read -r -t "$patience" line; }
else
  # A sign marks success, because toybox's timeout can give a wrong status.
  next_line() {
    line=$(timeout "$patience" sh -c 'IFS= read -r l && printf +%s "$l"' 8>&- 9>&-)
    [ -n "$line" ] && line=${line#+}
  }
fi

# proc_stat PID: set $state, $group and $started. The name in the second field may hold spaces.
proc_stat() {
  { read -r v <"/proc/$1/stat"; } 2>/dev/null || return
  set -- ${v##*) }
  state=$1 group=$3 started=${20}
}

# Lead a process group, tell the host which, and wait until the guard owns it.
await_go() {
  proc_stat $$
  [ "$group" = $$ ] || exec setsid "$shell" -c "$self" "$0" "$self" "$@"
  say "@hb info pid $$"
  while next_line; do [ "$line" = go ] && return; done
  exit 1
}
