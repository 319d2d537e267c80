"""An option that would do nothing is never passed over in silence."""


def test_a_budget_needs_a_baseline(cli):
    refused = cli("run", "quickstart", "--budget", "5min")
    assert refused.code == 2 and "no --baseline" in refused.err and "time_limit" in refused.err


def test_the_other_options_of_a_gate_get_a_warning(cli):
    done = cli("run", "quickstart", "--dry-run", "--min-effect", "3%", "--allow-suspect")
    assert done.code == 0 and "without --baseline, nothing uses --min-effect or --allow-suspect" in done.err
