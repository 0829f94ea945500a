"""The ``survlib`` command."""

import argparse
import importlib
import io
import signal
import sys
from collections.abc import Sequence

#: Each command's module, the extra that it needs, and its line of help.
COMMANDS = {
    "reproduce": (
        "survlib.course.reproduce",
        "notebooks",
        "run the notebooks and write their results",
    ),
    "analyse": ("survlib.analysis.command", "analyse", "fit, check and report on your own table"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may not fit a console
    parser = argparse.ArgumentParser(prog="survlib", description="Individual survival curves.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, _, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    # Only the chosen command is imported, since each needs packages that the library does not.
    name = parser.parse_args(argv[:1]).command
    module, extra, summary = COMMANDS[name]
    parser = argparse.ArgumentParser(prog=f"survlib {name}", description=f"{summary.capitalize()}.")
    # A plain kill then cleans up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command = importlib.import_module(module)
        command.add_arguments(parser)
        return command.run(parser.parse_intermixed_args(argv[1:]))
    except ModuleNotFoundError as error:
        parser.exit(
            2,
            f"survlib {name} needs {error.name}. Install survlib with its {extra!r} extra: in a "
            f'clone, pip install ".[{extra}]"\n',
        )
    except argparse.ArgumentError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        parser.exit(130, f"survlib {name}: interrupted\n")
    finally:
        signal.signal(signal.SIGTERM, previous)


if __name__ == "__main__":
    sys.exit(main())
