"""Discover and control clocks, QoS and sensors, and undo it all. Knows nothing of workloads."""
