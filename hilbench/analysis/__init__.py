"""Pure functions from samples and telemetry to statistics and findings."""
