"""The kernel's interfaces that Python's own modules lack."""
