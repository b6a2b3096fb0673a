"""The `clips` output: a short video of the moments around an event.

`output` gives each event its clip, and has a thread write them. `clip` follows one of them through a camera's ring of
packets, and `cutting` chooses which to write. `mp4` lays out the file,
with what `bitstream` reads from the packets.
"""
