# Starts a workload once, or over and over with each start timed.
# Arguments: REPEAT CALLS STOP_FILE FIFO_BEFORE FIFO_AFTER FREE_SLOTS FOLDER EXPORTS PROGRAM...
await_go "$@"
repeat=$1 calls=$2 stop_file=$3 fifo_before=$4 fifo_after=$5 slots=$6 folder=$7 exports=$8
shift 8
exec 2>&1 3<&0 </dev/null

# Even without its guard, the workload ends when the host hangs up.
(trap '' HUP; while read -r line; do :; done; kill -s KILL 0) <&3 >/dev/null 2>&1 &
exec 3<&-

if [ -n "$EPOCHREALTIME" ]; then
  now() { t=$EPOCHREALTIME; }; timer='shell 0.000001'
elif case $(date +%N) in '' | *[!0-9]*) false ;; esac; then
  now() { t=$(date +%s.%N); }; timer='date 0.001'
else
  now() { read -r t rest </proc/uptime; }; timer='uptime 0.01'
fi

# /proc/uptime counts in 10 ms steps, so the clocks are compared just as it steps.
anchor() {
  read -r before rest </proc/uptime || return
  while read -r uptime rest </proc/uptime && [ "$uptime" = "$before" ]; do :; done
  now; say "@hb hello 1 $timer$nl@hb anchor $t $uptime"
}

measure() {
  [ -z "$folder" ] || cd "$folder" || return
  [ "$repeat" = 1 ] || { (eval "$exports"; exec "$@"); return; }
  anchor
  # Both FIFOs are opened both ways, so that no stage waits for another to open or fails when it has ended.
  [ -z "$fifo_before" ] || command exec 4<>"$fifo_before" 5<>"$fifo_after" || return
  while [ "$calls" != 0 ] && [ ! -e "$stop_file" ]; do
    [ -z "$fifo_before" ] || [ $((slots -= 1)) -ge 0 ] || read -r line <&4
    now; began=$t
    (eval "$exports"; exec "$@") || return
    now; say "@hb sample - $began $t"
    [ -z "$fifo_before" ] || echo >&5
    calls=$((calls - 1))
  done
}

measure "$@"
say "@hb exit $?"
