"""The `clips` output."""
