# Prints an app's new frames, as the three columns that their times need.
# Arguments: PACKAGE STOP_FILE CENTISECONDS FRAMES. Either limit may be empty.
package=$1 stop_file=$2 duration_cs=$3 frames_wanted=$4
latest=$stop_file.latest$$ previous=$stop_file.previous$$

# Android keeps this many frames for a window, which is a second's worth at 120 Hz.
FRAMES_KEPT=120
POLL_S=0.4
LONGEST_IDLE_CS=1000

# The frames that Android has now, into the file $latest.
dump_frames() {
  dump=$(dumpsys gfxinfo "$package" framestats 2>&1)
  case $dump in *"No process found"*)
    echo "hilbench-frames gone"
    exit
    ;;
  esac
  # The columns differ between releases.
  header=$(echo "$dump" | grep "^Flags," | head -n 1)
  column=0 columns=1
  for name in $(IFS=,; echo $header); do
    column=$((column + 1))
    case $name in IntendedVsync | FrameCompleted) columns=$columns,$column ;; esac
  done
  # The line `-` keeps the file from being empty, which greps disagree about as a list of patterns.
  echo - >"$latest"
  echo "$dump" | grep "^[0-9][0-9]*," | cut -d , -f "$columns" >>"$latest"
}

# A frame that was still being drawn shows again when it is complete, and must not count again.
count_unseen_frames() {
  cut -d , -f 1,2 "$previous" >"$previous.due"
  grep "^0," "$latest" | cut -d , -f 1,2 | sort -u | grep -cvxF -f "$previous.due"
}

# Into $now_cs. mksh's 32 bits hold 248 days of centiseconds, and differences survive the wrap.
read_clock() {
  read -r uptime idle </proc/uptime
  # The leading 1 keeps a fraction such as 08 from being read as octal.
  now_cs=$((${uptime%.*} * 100 + 1${uptime#*.} - 100))
}

print_new_frames() {
  new_frames=$(grep -vxF -f "$previous" "$latest") || return
  echo "$new_frames"
  last_frame_cs=$now_cs
  set -- $new_frames
  [ $# -lt $FRAMES_KEPT ] || echo "hilbench-frames overrun"
  [ -z "$frames_wanted" ] || frames_seen=$((frames_seen + $(count_unseen_frames)))
}

has_enough() {
  if [ -n "$duration_cs" ] && [ $((now_cs - began_cs)) -ge "$duration_cs" ]; then return 0; fi
  [ -n "$frames_wanted" ] || return 1
  [ "$frames_seen" -gt "$frames_wanted" ] || [ $((now_cs - last_frame_cs)) -ge $LONGEST_IDLE_CS ]
}

dump_frames
read_clock
began_cs=$now_cs last_frame_cs=$now_cs frames_seen=0 is_last_poll=
echo "Flags,IntendedVsync,FrameCompleted,"
until [ -n "$is_last_poll" ] || has_enough; do
  mv "$latest" "$previous"
  sleep $POLL_S
  [ ! -e "$stop_file" ] || is_last_poll=1
  dump_frames
  read_clock
  print_new_frames
done
rm -f "$latest" "$previous" "$previous.due"
