"""Carry out a case: check, cool, lock, warm up, sample, release."""
