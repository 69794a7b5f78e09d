import json
import sys
from importlib.metadata import PathDistribution

import pytest

from keyout import extras

CLONE = {"url": "file:///my%20work/keyout", "dir_info": {"editable": True}}
GIT = {"url": "https://example.org/keyout", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
FROM_GIT = '"keyout[ray,torch] @ git+https://example.org/keyout@abc"'


@pytest.mark.parametrize(
    ("receipt", "installer", "source", "expected"),
    [
        ("none", "pip", CLONE, 'python -m pip install --editable "/my work/keyout[torch]"'),
        ("none", "uv", CLONE, 'uv pip install --python python --editable "/my work/keyout[torch]"'),
        ("none", "pip", None, 'python -m pip install ".[torch]" in a clone of Keyout'),
        ("pipx_metadata.json", "pip", GIT, f"pipx install --force {FROM_GIT}"),
        ("uv-receipt.toml", "uv", GIT, f"uv tool install --force {FROM_GIT}"),
    ],
)
def test_the_command_suits_how_keyout_was_installed(
    receipt, installer, source, expected, tmp_path, monkeypatch
):
    (tmp_path / receipt).touch()
    (tmp_path / "INSTALLER").write_text(f"{installer}\n")
    if source:
        (tmp_path / "direct_url.json").write_text(json.dumps(source))
    monkeypatch.setattr(extras, "distribution", lambda _: PathDistribution(tmp_path))
    monkeypatch.setattr(extras, "is_installed", lambda extra: extra == "ray")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "python")
    assert extras.install_command({"torch"}).replace("\\", "/") == expected
