"""The sandbox's network: the allowlist and its proxy, and what a command needs for the relay."""
