"""Why a case took the time that it did, and what to change. All of it is worked out from the run folder.

operators       what an operator's name says
breakdown       a call's time by operator, and the time lost to fallbacks, hand-offs and conversions
against         two cases' breakdowns, side by side
given_settings  a case's settings without the defaults
peers           other cases that did the same work
calibrations    the device's calibration, without which the scheduler model gives no advice
advice/         the rules, and the choice among what they find
trial           the scenario that measures the advice
notes           what to know about the figures, and how to get those that are missing
explain         all of these for a run's cases
"""
