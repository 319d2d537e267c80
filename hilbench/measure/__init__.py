"""Carry out a run. It reads from the top down, and no module imports one that comes before it here:

    ab          two scenarios as one run, whose launches take turns as `pairing` says
    run         a scenario on its devices, from the plan to the finished folder; `dry_run` stops after the plan
    worklist    which device measures which case next, and for how long beyond the plan: its `budget`
    case        a case's rounds, retries and hooks
    attempt     one try: `preconditions`, locks, the timed launch of its `length`, then the other `passes`
    session     one device: connected, given its `plan`, leased and put back; its `controls` and `hooks`
    launch      programs followed to their end, with `telemetry` beside them and the rules for `stopping`
    resuming    what must be the same for an earlier run to go on

It only gathers evidence. `analysis/` turns that into results.
"""
