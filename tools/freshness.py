"""Whether the extensions in a checkout were built from the sources as they now are.

A build in place records a checksum of each source. As a script, this fails if any has changed.
"""

import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECORD = "build/built-from.json"


def checksums(sources: Iterable[str], root: Path = ROOT) -> dict[str, str]:
    """Those of the sources that exist, each with the checksum of its content."""
    present = [name for name in sources if (root / name).exists()]
    return {name: hashlib.sha256((root / name).read_bytes()).hexdigest() for name in present}


def record(built_from: dict[str, str], root: Path = ROOT) -> None:
    """Note what a finished build was made from."""
    (root / RECORD).parent.mkdir(exist_ok=True)
    (root / RECORD).write_text(json.dumps(built_from, indent=0))


def changed_sources(root: Path = ROOT) -> list[str]:
    """The sources that differ from those of the last build, if there was one."""
    then = json.loads((root / RECORD).read_text()) if (root / RECORD).exists() else {}
    now = checksums(then, root)
    return [name for name in then if now.get(name) != then[name]]


def staleness(root: Path = ROOT) -> str | None:
    """Why the extensions must be built again, or None if they are fresh."""
    if not (root / RECORD).exists():
        return "no build of the extensions is on record"
    changed = changed_sources(root)
    return f"{', '.join(changed)} changed since the extensions were built" if changed else None


if __name__ == "__main__":
    sys.exit(staleness())
