"""Runs a plug-in."""
