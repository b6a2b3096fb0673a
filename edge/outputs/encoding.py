"""JSON as it is stored and sent: in ASCII, and without spaces."""

import json

compact_json = json.JSONEncoder(separators=(",", ":")).encode
