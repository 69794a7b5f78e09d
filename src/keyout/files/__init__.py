"""Write files so that a crash, a full disk or a slip of the hand loses nothing.

Whatever is written for the user goes through an `Output`, which keeps the one rule on what may be
replaced. `replacing` alone is for Keyout's own working files, such as those of the cache.
"""

from keyout.files.drafts import StrPath, drafting, locked, remove_drafts, writing
from keyout.files.outputs import (
    CAMTRAP_DP,
    DARWIN_CORE,
    FETCHED,
    Output,
    Writer,
    free_name,
    is_model,
    replacing,
)

__all__ = [
    "CAMTRAP_DP",
    "DARWIN_CORE",
    "FETCHED",
    "Output",
    "StrPath",
    "Writer",
    "drafting",
    "free_name",
    "is_model",
    "locked",
    "remove_drafts",
    "replacing",
    "writing",
]
