"""Sockets: taking one over, moving bytes between two, and opening their TLS."""
