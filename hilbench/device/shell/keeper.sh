# A shell that is kept open, and runs one command line after another on its own input and output.
lead_group "$@"
await_go

while IFS= read -r line; do
  # Any other line was meant for a command that has ended.
  case $line in "run "*)
    eval "set -- $line"
    "$shell" -c "$2"
    print_line "${mark}exit $?"
    ;;
  esac
done 2>&1
