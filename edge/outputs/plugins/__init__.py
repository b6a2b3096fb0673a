"""Runs the users' plug-ins, each in a process of its own. docs/plugins.md describes them.

In the daemon, `output` hands events and frames to a `process`. That starts `child`, which calls the plug-in's
functions, under a `keeper`, which ends it together with all that it has started.
"""
