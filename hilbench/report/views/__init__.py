"""What is not one run: a comparison, a history, a matrix of backends, the scheduler model's answers."""
