"""`corral init AGENT`: corral's entries in a client's settings."""
