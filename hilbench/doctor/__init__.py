"""`hilbench doctor`: try each ability of a device, and say what works and what to do about the rest.

    examination > trials, backends > session    on the device: what happened, as `Observations`
    examination > time_limit                    which keeps all of that within a minute
    diagnosis > remedies                        from those alone: each check's status and advice
    bug_report > privacy                        the observations as a file that can be passed on

Since the diagnosis never sees the device, a saved file gives the same one.
"""
