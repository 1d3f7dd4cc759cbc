"""Write the licence texts of the crates in the binary and the bridge: crate_licenses.py FILE"""

import json
import subprocess
import sys
from pathlib import Path

LICENSE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def linked_crates() -> set[tuple[str, ...]]:
    tree = cargo(
        "tree", "--workspace", "--target=all", "--edges=normal,no-proc-macro", "--prefix=none"
    )
    return {tuple(line.split()[:2]) for line in tree.splitlines()}


def license_texts(crate: Path) -> list[str]:
    """Nested files too: a crate may vendor a C library that has its own terms."""
    files = sorted(crate.rglob("*"))
    return [
        f"--- {file.relative_to(crate)}\n\n{file.read_text(errors='replace')}"
        for file in files
        if file.is_file() and file.name.upper().startswith(LICENSE_NAMES)
    ]


def main() -> None:
    linked = linked_crates()
    sections = []
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            sections.append(f"=== {crate['name']} {crate['version']} ({crate['license']})\n")
            sections += license_texts(Path(crate["manifest_path"]).parent)
    destination = Path(sys.argv[1])
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_text("\n".join(sections))


if __name__ == "__main__":
    main()
