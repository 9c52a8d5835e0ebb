"""corral as a Python library."""
