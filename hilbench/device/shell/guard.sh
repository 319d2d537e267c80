# The kept-open shell. It evaluates one request a line, so an undo never races a write.
# When the input ends or falls silent, it stops the workloads and applies the run layer's undo record.
mark=$1 state_dir=$2 lease_dir=$3 scratch=$4
armed= leased= groups= out=
exec 2>/dev/null

# Steps: each returns its status and leaves its text in $v.
op_read() { slurp "$1"; }
op_write() {
  v='No such file or directory'
  [ -e "$1" ] && v=$({ say "$2" >"$1"; } 2>&1)
}
op_pause() { v=; [ "$1" = 0 ] || sleep "$1" 8>&- 9>&-; }
op_reinstate() {
  slurp "$1"; shown=$v
  [ "$shown" = "$2" ] || op_write "$1" "$2" || return
  v=$shown
}
op_command() {
  # The status travels in the output: toybox 0.8.9's timeout gives 127 for a command that ends quickly.
  v=$(timeout 10 sh -c 'trap "kill -s KILL \$!" TERM; "$@" & wait $!; echo "$0$?"' "$mark" "$@" 2>&1 </dev/null 8>&- 9>&-)
  case $v in *"$mark"*) ended=${v##*"$mark"} v=${v%"$mark"*} ;; *) ended=1 ;; esac
  v=${v%"$nl"}
  [ "$ended" = 0 ]
}
op_hold() { v='cannot be opened'; [ -w "$1" ] && command exec 8>"$1" && v=$({ say "$2" >&8; } 2>&1); }
op_drop() { v=; exec 8>&-; }
op_note() { :; }
op_await() { poll "$2" slurp "$1"; }
op_await_property() { poll "$2" op_command getprop "$1"; }
poll() {
  pattern=$1; shift
  while "$@"; do
    case $v in $pattern) return 0 ;; esac
    [ "$polls" -gt 0 ] || break
    polls=$((polls - 1)); sleep 0.025 8>&- 9>&-
  done
  return 1
}

# Results are sent in one write: a second one would wait for TCP's delayed ACK.
s() { "$@"; out=$out$v$mark$?$nl; }
rd() { folder=$1; shift; for name; do slurp "$folder/$name"; out=$out$v$mark$?$nl; done; }
scan() { for path; do [ -f "$path" ] || [ -c "$path" ] || continue; out=$out$path$nl; rd "" "$path"; done; }

# A shell reads a line a byte at a time. mksh can take a long request in one piece, given its length.
bulk() { IFS= read -rN "$1" -t "$patience" line && case $line in *'#end') eval "$line"; true ;; *) false ;; esac || leave 8; }

# The kernel drops the lock when this shell dies, so a lease cannot go stale.
lease() {
  v=$(command -v flock) || { v='it has no flock command'; return 2; }
  v="cannot use $lease_dir"
  mkdir -m "$2" "$lease_dir"; command exec 9<"$lease_dir" || return 2
  flock -n 9 9<&9 || { slurp "$lease_dir/holder"; return 1; }
  leased=1
  rm -f "$lease_dir/holder"; (set -C; say "$1, guard $$" >"$lease_dir/holder")
  boot=$3
  if slurp "$state_dir/groups" && [ "${v%% *}" = "$boot" ]; then groups=${v#"$boot"}; end_all; fi
  v=
}
# When init stops adbd, as some phones do on unplugging, it kills adbd's whole cgroup.
leave_cgroup() { for path in /sys/fs/cgroup/cgroup.procs /acct/cgroup.procs; do op_write "$path" $$; done; }
prepare() {
  owner=$1; shift
  for folder; do
    mkdir -p -m 755 "$folder" 2>/dev/null && [ "$(stat -c %u "$folder")" = "$(id -u)" ] && chown "$owner" "$folder"
    v="$folder cannot be made, or belongs to another user"
    [ ! -L "$folder" ] && case $(stat -c %u "$folder") in "$owner" | 0) ;; *) false ;; esac || return
  done
  v=
}
store() {
  [ "$1" = run ] && armed=1
  if [ -z "$2" ]; then v=$(rm -f "$state_dir/undo.$1" 2>&1); else replace "$state_dir/undo.$1" "$2"; fi
}
replace() { v=$({ rm -f "$1.new" && (set -C; say "$2" >"$1.new") && mv -f "$1.new" "$1"; } 2>&1); }

fifo() { v=$(umask 0; [ -p "$1" ] || mkfifo "$1" 2>&1) || { v="a pipeline needs FIFOs: $v"; return 1; }; }
own() { proc_stat "$1" && groups="$groups $1:$started" && replace "$state_dir/groups" "$boot$groups"; }
end() {
  kept=
  for entry in $groups; do
    if [ "${entry%:*}" != "$1" ]; then kept="$kept $entry"
    # The start time tells the leader from a later process with its number.
    elif ! proc_stat "$1" || [ "$started" = "${entry#*:}" ]; then kill -s KILL -- "-$1" || kill -KILL "-$1"; fi
  done
  groups=$kept v=
}
end_all() { for doomed in $groups; do end "${doomed%:*}"; done; rm -f "$state_dir/groups"; }

peaks() {
  found=
  if [ -e "/proc/$1/task/$1/children" ]; then descend "$1"; else for pid in $(pgrep -s "$1"); do
    proc_stat "$pid" && [ "$pid" != "$1" ] && [ "$pid" != "$2" ] && peak "$pid"
  done; fi
  v=$found
}
descend() { slurp "/proc/$1/task/$1/children" && for pid in $v; do peak "$pid"; descend "$pid"; done; }
peak() { slurp "/proc/$1/status" && case $v in *VmHWM:*) v=${v#*VmHWM:}; found="$found ${v%%kB*}" ;; esac; }

undo() {
  refused= polls=20
  while IFS= read -r line <&7; do
    eval "set -- $line"
    [ "$1" = hilbench-undo ] && continue
    op=$3; shift 3
    "op_$op" "$@" || case $op in await*) ;; *) refused=1 ;; esac
  done 7<"$state_dir/undo.run"
  # A record that did not go through stays for the next command.
  [ -z "$refused" ] && rm -f "$state_dir/undo.run"
}

leave() {
  trap : INT TERM
  status=$1
  [ -n "$leased" ] || exit "$status"
  end_all
  [ -n "$armed" ] && [ -e "$state_dir/undo.run" ] && ! undo && status=9
  rm -rf "$scratch" "$lease_dir/holder"
  exit "$status"
}

trap '' HUP PIPE
trap 'leave 8' INT TERM
umask 022
while next_line; do
  [ -n "$line" ] || continue
  polls=20 out=
  eval "$line"
  say "$out$mark."
done
leave 8
