"""The HTTP service: routes, request decoding, limits, errors and pages."""
