"""The back end of namespaces and mounts."""
