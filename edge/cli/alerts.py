"""`edge alerts`."""

import click


@click.command()
def alerts() -> None:
    """List, switch and test alerts."""
