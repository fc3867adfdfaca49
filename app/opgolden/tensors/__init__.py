"""Dtypes, exact conversions between them, and one module per encoding."""
