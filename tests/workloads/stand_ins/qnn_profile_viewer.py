import argparse
import json

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--input_log", type=argparse.FileType(), required=True)
parser.add_argument("--output", type=argparse.FileType("w"), required=True)
options = parser.parse_args()
runs, level = json.load(options.input_log)
rows = ["Msg Timestamp, Message, Time, Unit of Measurement, Timing Source, Event Level, Event Identifier"]
rows += ["1,INIT,30000,US,NETRUN,ROOT,null", "2,FINALIZE,12000,US,NETRUN,ROOT,null"]
for run in range(runs):
    rows.append(f"{3 + run},EXECUTE,{1000 * (run + 1)},US,NETRUN,ROOT,Graph 0: net")
    rows += [f"{3 + run},EXECUTE,4321,CYCLES,BACKEND,SUB-EVENT,conv:OpId_7 (cycles)"] * (level == "detailed")
    rows.append(f"{3 + run},EXECUTE,800,US,BACKEND,ROOT,Accelerator (execute) time")
with options.output as output:
    print(*rows, sep="\n", file=output)
