"""Check that the lock is whole for every system, and that the other files agree with it."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path


def problems() -> Iterator[str]:
    text = Path("runtime/lock.json").read_text()
    lock = json.loads(text)
    if "://" in text:
        yield "the lock holds an address"
    for package in lock["conda"] + lock["wheels"]:
        if not re.fullmatch("[0-9a-f]{64}", package["sha256"]):
            yield f"{package['file']} has no SHA-256"

    pins = {f"{wheel['name']}=={wheel['version']}" for wheel in lock["wheels"]}
    for triple in tomllib.loads(Path("dist-workspace.toml").read_text())["dist"]["targets"]:
        system = f"{triple.split('-')[0]}-{'linux' if 'linux' in triple else 'darwin'}"
        if not any(p["name"] == "python" and p["system"] == system for p in lock["conda"]):
            yield f"{system} has no CPython"
        wheels = [wheel for wheel in lock["wheels"] if wheel["system"] in ("any", system)]
        for pin in pins - {f"{wheel['name']}=={wheel['version']}" for wheel in wheels}:
            yield f"{system} lacks {pin}"

    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    asked = re.findall(r"^[\w-]+==\S+", Path("runtime/requirements.in").read_text(), re.MULTILINE)
    for group in (asked, project["dependencies"], *project["optional-dependencies"].values()):
        for pin in set(group) - pins:
            yield f"{pin} is not in the lock: run runtime/relock.py"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
