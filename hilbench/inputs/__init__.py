"""Reading what people write: text files, YAML, quantities and names."""
