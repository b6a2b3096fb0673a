"""Appends a row for each event to a CSV file of the event's day (in UTC). Options, if wanted: types and columns."""

import csv

settings = {"types": ["line_crossed", "alert"], "columns": ["time", "id", "type", "camera", "label", "line", "alert"]}


def start(options):
    settings.update(options)


def cell(value):
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + value if is_formula else value


def on_event(event):
    if event["type"] not in settings["types"]:
        return
    with open(f"events-{event['time'][:10]}.csv", "a", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)  # some spreadsheets also split at ; and tabs
        if file.tell() == 0:
            writer.writerow(map(cell, settings["columns"]))
        writer.writerow(cell(event.get(column)) for column in settings["columns"])
