"""YAML to typed, validated cases. Knows nothing of devices."""
