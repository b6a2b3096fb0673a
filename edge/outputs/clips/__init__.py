"""The `clips` output: a short video of the moments around an event.

`output` gives each event its clip, and has a thread write them. `clip` follows one of them through a camera's ring of
packets, `cutting` chooses which to write, and `clip_file` writes them. `mp4` lays out the file, with what `bitstream`
reads from the packets.
"""
