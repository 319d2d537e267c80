# Prints an app's new frames, as the three columns that their times need.
# Arguments: PACKAGE STOP_FILE CENTISECONDS FRAMES. Either limit may be empty.
package=$1 stop_file=$2 length=$3 wanted=$4 last=
now=$stop_file.frames$$ before=$stop_file.before$$

# Columns differ between releases.
look() {
  dump=$(dumpsys gfxinfo "$package" framestats 2>&1)
  case $dump in *'No process found'*) echo 'hilbench-frames gone'; exit ;; esac
  header=$(echo "$dump" | grep '^Flags,' | head -n 1)
  place=0 columns=1
  for name in $(IFS=,; echo $header); do
    place=$((place + 1))
    case $name in IntendedVsync | FrameCompleted) columns=$columns,$place ;; esac
  done
  # The line `-` keeps the file from being empty, which greps disagree about as a list of patterns.
  { echo -; echo "$dump" | grep '^[0-9][0-9]*,' | cut -d , -f "$columns"; } >"$now"
}

# A frame that was still being drawn shows again when it is complete, and must not count again.
unseen() {
  cut -d , -f 1,2 "$before" >"$before.due"
  grep '^0,' "$now" | cut -d , -f 1,2 | sort -u | grep -cvxF -f "$before.due"
}

# In hundredths of a second, which mksh's 32 bits hold for 248 days; differences survive the wrap.
clock() { read -r uptime rest </proc/uptime; ticks=$((${uptime%.*} * 100 + 1${uptime#*.} - 100)); }

look
clock
began=$ticks drew=$ticks count=0
echo 'Flags,IntendedVsync,FrameCompleted,'
while :; do
  mv "$now" "$before"
  # Android keeps 120 frames a window, which is a second's worth at 120 Hz.
  sleep 0.4
  [ ! -e "$stop_file" ] || last=1
  look
  clock
  if new=$(grep -vxF -f "$before" "$now"); then
    echo "$new"
    drew=$ticks
    set -- $new
    [ $# -lt 120 ] || echo 'hilbench-frames overrun'
    [ -z "$wanted" ] || count=$((count + $(unseen)))
  fi
  [ -z "$last" ] || break
  [ -z "$length" ] || [ $((ticks - began)) -lt "$length" ] || break
  [ -z "$wanted" ] || { [ "$count" -le "$wanted" ] && [ $((ticks - drew)) -lt 1000 ]; } || break
done
rm -f "$now" "$before" "$before.due"
