"""Devices that are shared: several on one host, or reserved from a lab."""
