"""From sources to frames. `cameras`, `feed` and `frames` run in the daemon, and `child` in a process of its own."""
