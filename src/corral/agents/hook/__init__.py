"""A client's pre-tool hook: from its event to an answer."""
