"""Deletes the .tmp files in a folder."""

import argparse
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    for path in sorted(options.folder.glob("*.tmp")):
        path.unlink()
        print("deleted", path.name)


if __name__ == "__main__":
    main()
