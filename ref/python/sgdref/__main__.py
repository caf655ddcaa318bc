"""The `sgdref` command, which the package carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).parent / "bin" / "sgdref"
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
