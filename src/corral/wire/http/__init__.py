"""Services: HTTP APIs whose requests are judged, and whose secret only the relay holds."""
