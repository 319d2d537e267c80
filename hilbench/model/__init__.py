"""The reference scheduler model."""
