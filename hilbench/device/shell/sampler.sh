# Reads nodes at a steady pace with builtins alone. Arguments: PERIOD SWEEP, where SWEEP prints one tick.
await_go "$@"
exec 2>/dev/null

# whole FILE: every line of the file in $v, on one line.
whole() { v= part=; while read -r part || [ -n "$part" ]; do v="$v $part"; done <"$1"; }
eval "sweep() { $2; }"

if [ "$can_time_reads" = 1 ]; then
  # A timed read of the idle input waits without a process. Status 1 is its end, where there is a difference.
  rest() { read -r -t "$1" line || [ $? -gt 128 ] || [ "$t" != "$previous" ]; }
else
  rest() { sleep "$1"; }
fi

say '@hb hello 1 shell 0.01'
while previous=$t; read -r t idle </proc/uptime; sweep; do rest "$1" || break; done
