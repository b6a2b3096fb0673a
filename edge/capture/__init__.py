"""Turns cameras and recordings into frames.

Each camera is read by a capture process of its own, because a call into a driver or a decoder can block for ever.

    in the daemon            `cameras` keeps a `feed` for each camera. That listens to its process through `watchdog`,
                             and replaces it with the help of `diagnosis`, `logins` and `recovery`. `receiver` receives
                             the pixels, and `packet_ring` keeps the video for clips.
    in the capture process   `child` reads through `readers` or `recordings`, times each frame with `stream_clock` and
                             `pacing`, and hands it to `sender`. While clips are on, `packet_sender` sends the camera's
                             packets with the times of `packet_times`, or else what `encoding` makes of the frames.
    in both                  `protocol`, `faults` and `annex_b`
"""
