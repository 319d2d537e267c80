"""The reference scheduler model: graphs, costs, placement policies, fitting and NPU arbitration."""
