"""What every package needs: errors, safe text, corral's own folders, the cache and diagnostics."""
