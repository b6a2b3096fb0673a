"""The configuration.

`options` declares every option. `layers` parses each file into a `tree`, and merges the trees. `load` has each option's
kind (`scalars`, `lists`, `locations`, `sections`) read its own node. `reference` and `display` print the result.
"""
