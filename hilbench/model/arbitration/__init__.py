"""Several apps on one NPU, after Android 17's NPU Manager: a discrete-event model."""
