"""Makes a DataFrame of every event, in a process that can be measured on its own.

Takes the program, a profile and its number of events.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ["OPSCOPE_PROGRAM"], profile, events = sys.argv[1:]
    sys.path.insert(0, str(Path(__file__).parent.parent / "python"))
    import opscope

    rows = len(opscope.load(profile).sql("SELECT * FROM events").to_pandas())
    if rows != int(events):
        sys.exit(f"The DataFrame has {rows:,} rows instead of {events}.")


if __name__ == "__main__":
    main()
