"""The command line: parse, call the public function of the same name, print."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from keyout.errors import KeyoutError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A problem that the user can mend ends in one line, not a traceback."""
    from cyclopts import CycloptsError

    from keyout.cli import data_commands, field_commands, model_commands  # noqa: F401 - they add their commands
    from keyout.cli.app import app

    atexit.register(gc.freeze)  # collecting every library's objects on the way out takes 0.3 s
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a legacy console can't show every name
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except (KeyoutError, CycloptsError) as error:
        print("keyout:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(1 if isinstance(error, KeyoutError) else 2)
    except MemoryError:
        print(
            "keyout: memory ran out. Close other programs, or give less at once.", file=sys.stderr
        )
        sys.exit(1)
    except KeyboardInterrupt:
        print("keyout: stopped. The same command carries on from here.", file=sys.stderr)
        sys.exit(130)
