"""`edge replay`: sends recordings through a camera's rules. run.py leads through the other files."""
