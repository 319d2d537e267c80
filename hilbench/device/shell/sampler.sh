# The sampler: reads nodes at a steady pace, with builtins alone, unless the native one is named.
# Arguments: PERIOD TICK_COMMANDS, or -- PROGRAM...
lead_group "$@"
await_go
if [ "$1" = -- ]; then
  shift
  exec "$@" </dev/null
fi

period=$1
# The host writes the body of print_tick, with one read for each node.
eval "print_tick() { $2; }"
exec 2>/dev/null

# read_whole FILE: all its lines in $result, on one line.
read_whole() {
  result= file_line=
  while read -r file_line || [ -n "$file_line" ]; do
    result="$result $file_line" file_line=
  done <"$1"
}

# wait_a_period: fails once the host has hung up.
if [ "$can_time_reads" = 1 ]; then
  # A timed read of the idle input waits without a process. Some shells give the same status for a time-out as
  # for the end of input; there the end shows in a clock that has not moved.
  wait_a_period() { read -r -t "$period" line || [ $? -gt 128 ] || [ "$uptime" != "$last_uptime" ]; }
else
  wait_a_period() { sleep "$period"; }
fi

print_line "@hb hello 1 shell 0.01"
while :; do
  last_uptime=$uptime
  read -r uptime idle </proc/uptime
  print_tick && wait_a_period || break
done
