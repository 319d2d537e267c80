# Starts an app, and copies logcat to a file until the app is done. The last line says why it ended.
# Arguments: LOG_FILE PACKAGE END_MARKERS SECONDS [am start|instrument ...]. With no command, the app is only watched.
log_file=$1 package=$2 end_markers=$3 seconds=$4
shift 4
am_verb=$2

POLL_S=0.25
POLLS_FOR_APP_TO_APPEAR=40
# Another package's name may begin with this one's.
CRASHED="ANR in $package([^A-Za-z0-9_.]|\$)|Process: $package,|>>> $package <<<"
LOCKED="(mDreamingLockscreen|mShowingLockscreen|isStatusBarKeyguard|isKeyguardShowing)=true"

# An instrumentation runs behind the lock screen too.
is_behind_lock_screen() {
  [ "$am_verb" = start ] && dumpsys window 2>/dev/null | grep -qE "$LOCKED"
}

# is_logged -E|-F PATTERN: adbd logs this script's own command line, with the markers in it.
is_logged() {
  grep -v -E " (adbd|hilbench) *:" "$log_file" | grep -q "$1" -e "$2"
}

start_logcat() {
  rm -f "$log_file" "$log_file.done"
  # logcat begins with the last line already there, so that line had better be ours.
  log -t hilbench start
  logcat -v threadtime -T 1 >"$log_file" &
  logcat_pid=$!
  tries_left=100
  while [ ! -s "$log_file" ] && [ $((tries_left -= 1)) -gt 0 ]; do sleep 0.05; done
}

# start_app COMMAND...: sets $ending if am refuses.
start_app() {
  case $am_verb in
    start)
      "$@" 2>&1 | tee "$log_file.am"
      if grep -q -E "^(Error|Exception|java\.lang)" "$log_file.am"; then ending=refused; fi
      ;;
    instrument)
      # Its verdict comes after any marker, so its own end is what counts.
      end_markers=
      { "$@" 2>&1; : >"$log_file.done"; } &
      ;;
  esac
}

# Sets $ending once the app is done.
look_at_app() {
  if [ -n "$end_markers" ] && is_logged -F "$end_markers"; then
    ending=marker
  elif is_logged -E "$CRASHED"; then
    ending=crash
  elif [ -f "$log_file.done" ]; then
    ending=finished
  elif [ -n "$seconds" ] && [ "$(date +%s)" -gt "$deadline" ]; then
    ending=time
  elif pids=$(pidof "$package"); then
    [ "$pids" = "$known_pids" ] || echo "hilbench-app pids $pids"
    known_pids=$pids
  elif [ -n "$known_pids" ] || [ $((polls_without_app += 1)) -gt $POLLS_FOR_APP_TO_APPEAR ]; then
    ending=gone
  fi
}

# follow [COMMAND...]: leaves in $ending why it ended.
follow() {
  ending= known_pids= polls_without_app=0
  if is_behind_lock_screen; then
    ending=locked
    return
  fi
  start_logcat
  start_app "$@"
  deadline=$(($(date +%s) + ${seconds:-0}))
  while [ -z "$ending" ]; do
    sleep $POLL_S
    look_at_app
  done
  # For what follows the marker, or the crash's details.
  sleep 0.5
  kill "$logcat_pid"
  if is_behind_lock_screen; then ending=locked; fi
  tail -n 200 "$log_file"
}

if [ $# = 0 ]; then
  follow
  echo "hilbench-app end $ending"
  exit
fi

# A workload is stopped with SIGKILL, which no trap sees, and the app is no child of ours. So a process outside
# the group waits for the pipe to close, and stops the app unless it was told that this is done.
# Descriptor 3 takes the script's output past that pipe.
stop_app_unless_told='trap "" HUP; read -r stopped || am force-stop "$1"'
exec 3>&1
{
  follow "$@" >&3
  am force-stop "$package" >&3
  echo "hilbench-app end $ending" >&3
  echo stopped
} | setsid sh -c "$stop_app_unless_told" sh "$package" >/dev/null 2>&1 3>&-
