"""Blocks, threads, widening and the one rounding."""
