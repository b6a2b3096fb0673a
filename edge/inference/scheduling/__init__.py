"""Shares out the engine's time: whose frame goes next, how many looks it gets, and when each look starts.

Start at `Scheduler.next_result` in scheduler.py. `edge replay` has one camera and a recording's clock, so it needs only
`RateCap`, `LookQueue` and `CropRunner`.

look        One pass of the model over a frame, or over a part of it.
run         One launch of the engine. It holds one look, or with `model.batch` several.
crop        A classifier's look at one object, in a frame that the detector has uploaded.
"""
