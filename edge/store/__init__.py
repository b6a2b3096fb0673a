"""The SQLite file that holds events, what each destination is owed, counts and coverage.

`writer` is the daemon's way in, and `counts` and `route_counts` read. `schema` has the tables and their migrations.
"""
