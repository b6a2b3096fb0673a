"""Turns detections into tracks and events. Nothing here does I/O or has a clock of its own.

Start at `Scene.see` in scene.py, which takes each frame through the other modules in order. camera_scenes.py keeps a
scene for each camera, and rules.py turns the configuration into what a scene goes by.

The words used here:

detection   One box from the model. A strong one is reported; a weak one can only continue a track.
track       One object, followed from frame to frame. A frame with a detection of it is a hit, and any other a miss.
            It is tentative at first, confirmed after enough hits, and lost after being missed for long enough.
figure      A zone or a line.
anchor      The point of a box that a figure goes by: its feet or its centre.
edge        Where the picture ends for the model: the border of the camera's region, or else of the frame.
occupancy   How many objects are in view and in each zone.
gap         Time that was not watched, or a jump in the video. Nobody knows how objects moved across it.
"""
