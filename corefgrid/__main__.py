"""The `corefgrid` command."""

import sys

from corefgrid.shadowing import refuse_shadowing


def main() -> None:
    try:
        refuse_shadowing()
    except ImportError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    from jobs import cli

    cli.main()


if __name__ == "__main__":
    main()
