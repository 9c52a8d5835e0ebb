"""Why a sandbox cannot start, or why a command failed inside one."""
