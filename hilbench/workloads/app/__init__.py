"""Android apps as workloads."""
