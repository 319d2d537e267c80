"""A target over any transport: a guard shell that stays open, and one channel per stream."""
