"""Decides from tracks and events when an alert fires. Like the rest of the scene, it has no clock and does no I/O.

Start at `AlertJudge.judge` in judge.py, and go on with `CameraAlerts.update` in camera_alerts.py.

The words used here:

object      Something in front of a camera. It may have several tracks, one after the other.
stay        One object's time in a zone, or in view. It goes on while the object is hidden.
episode     A time in which there are `at_least` so many objects, with the dips in between.
arrival     An alert with neither `stays` nor `at_least` is about the moment at which a stay begins.
lasting     An alert with either is about a state. If it is held back, it fires later, provided that the state lasts.
waiting     An arrival or a passage waits while an attribute that its alert asks for is not known yet.
memory      What the next run must know, so that it neither repeats an alert nor forgets a cooldown.
"""
