"""The libraries that a plain install leaves out, and the command that adds them."""

import json
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from keyout.errors import KeyoutError, listing

_MODULES = {
    "torch": ("torch", "accelerate", "array_api_compat", "onnxscript", "timm", "transformers"),
    "clip": ("open_clip",),
    "xgboost": ("xgboost",),
    "ray": ("ray",),
}
"""What each extra of pyproject.toml lets Keyout import."""


def is_installed(extra: str) -> bool:
    """Found without importing it, which takes seconds."""
    return all(map(find_spec, _MODULES[extra]))


def require(needs: dict[str, str]) -> None:
    """Stop unless the extras are there. `needs` maps what the user asked for to its extra."""
    missing = {asked: extra for asked, extra in needs.items() if not is_installed(extra)}
    if missing:
        raise KeyoutError(
            f"This install of Keyout lacks the libraries for {listing(missing)}. "
            f"To add them, run: {install_command(set(missing.values()))}"
        )


def install_command(extras: set[str]) -> str:
    """Installs Keyout again from where it came from, with the tool that installed it.

    The bare name would not do: on PyPI it is not this project's.
    """
    installed, home = distribution("keyout"), Path(sys.prefix)
    by_uv = (installed.read_text("INSTALLER") or "").strip() == "uv"
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    # pipx and uv's tools start the environment afresh, and would drop the extras that are there.
    every = extras | set(filter(is_installed, _MODULES))
    if (home / "pipx_metadata.json").exists():
        tool, extras = "pipx install --force", every
    elif (home / "uv-receipt.toml").exists():
        tool, extras = "uv tool install --force", every
    else:
        tool = f"uv pip install --python {python}" if by_uv else f"{python} -m pip install"
    return f"{tool} {_requirement(installed.read_text('direct_url.json'), extras)}"


def _requirement(direct_url: str | None, extras: set[str]) -> str:
    """From the record that installers keep of a package's source (PEP 610)."""
    wanted = f"[{','.join(sorted(extras))}]"
    if not direct_url:
        return f'".{wanted}" in a clone of Keyout'
    source = json.loads(direct_url)
    url = source["url"]
    if vcs := source.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if not url.startswith("file:"):
        return f'"keyout{wanted} @ {url}"'
    editable = "--editable " if source.get("dir_info", {}).get("editable") else ""
    return f'{editable}"{url2pathname(urlsplit(url).path)}{wanted}"'
