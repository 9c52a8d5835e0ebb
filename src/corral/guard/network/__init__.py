"""Connections. Those to a database or a listed service go to the wire, as do all that leave an allowlist."""
