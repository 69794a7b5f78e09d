"""Figures and ranks as text."""

_PLURALS = {"species": "species", "genus": "genera", "family": "families", "order": "orders"}


def percent(share: object) -> str:
    """A share from 0 to 1 as a percentage; a dash where there is none."""
    return f"{share:.1%}" if isinstance(share, int | float) else "-"


def rounded(share: float) -> str:
    """A share as a whole percentage, for a sentence. Only none is 0%, and only all is 100%."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    """`1 photo`, `2,000 photos`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def singular(rank: str) -> str:
    """What to call one taxon of a rank. Labels with no taxonomy have the rank `label`."""
    return "name" if rank == "label" else rank


def plural(rank: str) -> str:
    """What to call several taxa of a rank, or several values of a trait."""
    return _PLURALS.get(rank, "names")
