"""Chooses the crops that classifiers look at, and turns their answers into each object's attributes.

Start at `CameraAttributes.update` in camera_attributes.py.

The words used here:

view        An object as one frame shows it. A clear one is whole, not hidden and not tiny. Any other is poor.
vote        A classifier's answer for one crop.
ballot      The best few votes of one classifier on one track.
attribute   The label that a ballot has concluded on, with its score.
"""
