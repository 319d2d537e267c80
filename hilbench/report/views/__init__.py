"""What a command shows other than a run in full: one module for each, such as a comparison or a history."""
