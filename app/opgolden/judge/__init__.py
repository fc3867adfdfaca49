"""Verdicts on a device's outputs, and their likely causes."""
