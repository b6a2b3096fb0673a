"""`edge events`."""

import click


@click.command()
def events() -> None:
    """Print stored events."""
