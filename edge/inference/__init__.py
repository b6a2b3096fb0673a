"""Runs a model on frames, on the GPU or the CPU.

`loader` opens the configured model as a `backend`, from `gpu` or `cpu`. On the way, `adapting` and `fitting` may
change its graph. `scheduling` keeps a backend supplied with the daemon's frames, and `detector` offers one to Python
programs.
"""
