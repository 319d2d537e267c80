# Starts an app, and copies logcat to a file until the app is done. The last line says why it ended.
# Arguments: LOG_FILE PACKAGE END_MARKERS SECONDS [COMMAND...]. With no command, the app is only watched.
log=$1 package=$2 ends=$3 seconds=$4
shift 4
# Another package's name may begin with this one's.
crashed="ANR in $package([^A-Za-z0-9_.]|\$)|Process: $package,|>>> $package <<<"

locked() {
  dumpsys window 2>/dev/null | grep -qE '(mDreamingLockscreen|mShowingLockscreen|isStatusBarKeyguard|isKeyguardShowing)=true'
}

# adbd logs this script's own command line, with the markers in it.
logged() { grep -v -E ' (adbd|hilbench) *:' "$log" | grep -q "$1" -e "$2"; }

await_end() {
  deadline=$(($(date +%s) + ${seconds:-0})) absent=0 seen=
  while :; do
    sleep 0.25
    if [ -n "$ends" ] && logged -F "$ends"; then why=marker; return; fi
    if logged -E "$crashed"; then why=crash; return; fi
    if [ -f "$log.done" ]; then why=finished; return; fi
    if [ -n "$seconds" ] && [ "$(date +%s)" -gt "$deadline" ]; then why=time; return; fi
    if pids=$(pidof "$package"); then
      [ "$pids" = "$seen" ] || echo "hilbench-app pids $pids"
      seen=$pids absent=0
    else
      # An app that was never seen gets ten seconds to appear.
      absent=$((absent + 1))
      if [ -n "$seen" ] || [ "$absent" -gt 40 ]; then why=gone; return; fi
    fi
  done
}

follow() {
  if [ "$2" = start ] && locked; then why=locked; return; fi
  rm -f "$log" "$log.done"
  # logcat begins with the last line already there, so that line had better be ours.
  log -t hilbench start
  logcat -v threadtime -T 1 >"$log" &
  logcat=$!
  tries=100
  while [ ! -s "$log" ] && [ $((tries -= 1)) -gt 0 ]; do sleep 0.05; done
  why=
  case $2 in
    start) "$@" 2>&1 | tee "$log.am"; ! grep -q -E '^(Error|Exception|java\.lang)' "$log.am" || why=refused ;;
    # Its verdict comes after any marker, so its own end is what counts.
    instrument) ends=; { "$@" 2>&1; : >"$log.done"; } & ;;
  esac
  [ -n "$why" ] || await_end
  sleep 0.5 # for what follows the marker, or the crash's details
  kill "$logcat"
  if [ "$2" = start ] && locked; then why=locked; fi
  tail -n 200 "$log"
}

if [ $# = 0 ]; then
  follow
  echo "hilbench-app end $why"
  exit
fi

# A workload is stopped with SIGKILL, which no trap sees, and the app is no child of ours.
# So a process outside the group waits for the pipe to close, and stops the app unless it was told not to.
exec 3>&1
{
  follow "$@" >&3
  am force-stop "$package" >&3
  echo "hilbench-app end $why" >&3
  echo stopped
} | setsid sh -c 'trap "" HUP; read -r stopped || am force-stop "$1"' sh "$package" >/dev/null 2>&1 3>&-
