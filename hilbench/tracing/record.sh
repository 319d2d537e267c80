# Records a system trace until FOLDER/stop appears. Arguments: FOLDER RECORDER [PERFETTO_CONFIG]
#
# It leaves in FOLDER: `began` once it records, the `trace`, the recorder's `log`, and last of all `ended`.
# Descriptor 3 takes the command that stops the recorder: see the end. No recorder may inherit it.
folder=$1 recorder=$2 config=$3
mkdir -p "$folder" && cd "$folder" || exit

record_until_stopped() {
  : >began
  until [ -e stop ] || [ -e recorder-gone ]; do sleep 0.25; done
}

# known_categories CATEGORY...: atrace and hitrace refuse to start if they lack one.
known_categories() {
  listed=$("$recorder" --list_categories 2>>log)
  for category; do
    case " $listed" in *[!a-z_]"$category - "*) echo "$category" ;; esac
  done
}

# SELinux keeps perfetto out of the shell's folders, so all that it reads and writes goes through pipes.
record_perfetto() {
  {
    printf "%s\n" "$config" | sh -c 'echo $$ >pid; exec perfetto --txt -c - -o -' | cat >trace
    : >recorder-gone
  } 2>&1 3>&- | cat >log 3>&- &
  until grep -qs "Connected to the Perfetto" log || [ -e recorder-gone ]; do sleep 0.05; done
  echo "kill $(cat pid)" >&3
  # It connects before its data sources have started.
  sleep 0.5
  [ -e recorder-gone ] || record_until_stopped
  [ -e recorder-gone ] || kill "$(cat pid)"
  wait
}

record_atrace() {
  if grep -qs 1 /sys/kernel/tracing/tracing_on /sys/kernel/debug/tracing/tracing_on; then
    echo "another trace is being recorded" >log
    return
  fi
  echo "atrace --async_stop" >&3
  if atrace --async_start -c -b 8192 -a "*" $(known_categories sched freq thermal nnapi) >>log 2>&1 3>&-; then
    record_until_stopped
  fi
  atrace --async_stop -z 2>>log >trace 3>&-
}

record_hitrace() {
  echo "hitrace --trace_finish_nodump" >&3
  hitrace --trace_begin -b 8192 $(known_categories sched freq) >>log 2>&1 3>&- || return
  # It exits with 0 when it refuses, too. The trace that is running then belongs to someone else.
  if grep -qiE "error|fail" log; then return; fi
  record_until_stopped
  hitrace --trace_finish -o "$folder/trace" >>log 2>&1 3>&-
}

# The guard ends this script with SIGKILL, which no trap sees, and the kernel would go on tracing.
# So a process outside the group waits for the pipe to close, and then runs the last line that it was sent.
run_last_line='trap "" HUP; while read -r line; do last_line=$line; done; $last_line'
{
  "record_$recorder" 3>&1 >/dev/null
  echo true
  : >ended
} | setsid sh -c "$run_last_line" >/dev/null 2>&1
