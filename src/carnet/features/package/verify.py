#!/usr/bin/env python3
"""Check that an evidence package holds exactly the files that its checksums.sha256 lists.

    python3 verify.py                    the unpacked package that this script lies in
    python3 verify.py PACKAGE            a ZIP, or an unpacked folder
    python3 verify.py --expect DIGEST    also compare with a digest that you were given some other way

It needs only Python 3.8 or later. It runs nothing from the package, and changes and sends nothing.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
    del sys.path[0]  # Or a file that was added to the package could pass for one of Python's own modules.

import argparse
import hashlib
import os
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import IO, Callable  # noqa: UP035 - for Python 3.8
from unicodedata import normalize

CHECKSUMS = "checksums.sha256"
LITTER = {".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini"}  # What a file browser leaves where it has looked.


def sha256(opener: Callable[[], IO[bytes]]) -> str:
    digest = hashlib.sha256()
    with opener() as file:
        for chunk in iter(partial(file.read, 2**20), b""):
            digest.update(chunk)
    return digest.hexdigest()


def files_in(package: Path) -> list[tuple[str, Callable[[], IO[bytes]]]]:
    if not package.is_dir():
        archive = zipfile.ZipFile(package)
        return [(info.filename, partial(archive.open, info)) for info in archive.infolist() if not info.is_dir()]
    paths = (Path(folder, name) for folder, folders, names in os.walk(package) for name in (*folders, *names))
    found = (path for path in paths if path.is_symlink() or not path.is_dir())
    return [(path.relative_to(package).as_posix(), partial(regular, path)) for path in found]


def regular(path: Path) -> IO[bytes]:
    if path.is_symlink() or not path.is_file():
        raise OSError("it is not a regular file")
    return path.open("rb")


def check(package: Path) -> tuple[list[str], int, str]:
    """What is wrong, how many files are listed, and the digest of the list."""
    files = files_in(package)
    if CHECKSUMS not in dict(files):
        return [f"MISSING  {CHECKSUMS}"], 0, "unknown"
    with dict(files)[CHECKSUMS]() as file:
        listing = file.read()
    contents = hashlib.sha256(listing).hexdigest()
    listed = {line[66:]: line[:64] for line in listing.decode(errors="replace").splitlines()}
    unseen, faults = {**listed, CHECKSUMS: contents}, []
    for stored_name, opener in sorted(files, key=lambda file: file[0]):
        name = normalize("NFC", stored_name)
        try:
            if name in unseen:
                faults += [f"CHANGED  {name}"] * (unseen.pop(name) != sha256(opener))
            elif LITTER.isdisjoint(name.split("/")):
                faults.append(f"EXTRA    {name if name.isprintable() else ascii(name)}")
        except (OSError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            faults.append(f"CHANGED  {name} cannot be read: {error}")
    return faults + [f"MISSING  {name}" for name in unseen], len(listed), contents


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("package", nargs="?", type=Path, default=Path(__file__).absolute().parent)
    parser.add_argument("--expect", metavar="DIGEST", help="the SHA-256 of the ZIP, or of its contents")
    given = parser.parse_args()
    try:
        faults, count, contents = check(given.package)
        digests = {"Contents": contents}
        if not given.package.is_dir():
            digests["ZIP"] = sha256(partial(given.package.open, "rb"))
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        print(f"FAILED: {given.package} cannot be read: {error}")
        return 1
    if given.expect is not None and given.expect.strip().lower() not in digests.values():
        faults.append("OTHER    This is not the package with the digest that you expect.")
    print(*faults, *(f"{name} SHA-256: {digest}" for name, digest in digests.items()), sep="\n")
    if faults:
        print("FAILED: this package is not as it was built.")
        return 1
    print(f"OK: all {count:,} files match their checksums, and there are no others.")
    if given.expect is None:
        print("Whoever changes a file can change its checksum too, so compare a digest above with the author's.")
    print("Matching bytes do not make a finding right.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
