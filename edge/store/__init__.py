"""The SQLite file that holds events, what each destination is owed, counts and coverage.

writer.py is the daemon's way in, and schema.py has the tables and their migrations. counts.py reads counts,
event_reader.py reads events for `edge events`, and event_search.py does so for the page.
"""
