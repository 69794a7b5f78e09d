"""Figures as text."""


def percent(share: object) -> str:
    """A share from 0 to 1 as a percentage; a dash where there is none."""
    return f"{share:.1%}" if isinstance(share, int | float) else "-"
