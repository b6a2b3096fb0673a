"""The `notify` output."""
