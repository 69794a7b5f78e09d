"""Set Keyout up in .venv, if that is not done yet, and run it.

python3 start.py demo       or any other keyout command
python3 start.py test       the tests; further arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: str) -> None:
    """Install the package, unless the same requirements were installed before."""
    wanted = (ROOT / "pyproject.toml").read_bytes()
    receipt = HOME / f"installed{extras}"
    if receipt.exists() and receipt.read_bytes() == wanted:
        return
    wait = (
        "The tests need PyTorch, so this takes a few minutes." if extras else "This happens once."
    )
    print(f"Installing into {HOME}. {wait}", file=sys.stderr, flush=True)
    if not any(PYTHON.parent.glob("pip*")):
        venv.create(HOME, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]
    if subprocess.call([*pip, "--editable", f"{ROOT}{extras}"]):
        sys.exit("The install failed: see the messages above.")
    # Quicker than pip's own compiling, which uses one core and takes in the libraries' tests.
    subprocess.call(
        [PYTHON, "-m", "compileall", "-qq", "-j0", "-x", r"site-packages.*\Wtests\W", HOME]
    )
    receipt.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can check
        sys.exit("Keyout needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        install("[dev]")
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    install("")
    return subprocess.call([PYTHON, "-m", "keyout", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
