"""Turn freshly extracted conda packages into the pinned runtime, and write it as a tar file.

The build runs this on the extracted Python itself: assemble.py REQUIREMENTS WHEEL_FOLDER TAR
"""

import ensurepip
import gzip
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

PREFIX = Path(sys.prefix)
STDLIB = Path(sysconfig.get_path("stdlib"))
OVERLAY = Path(__file__).parent / "overlay"

KEPT = (
    *("bin/python3", f"bin/{STDLIB.name}", f"lib/{STDLIB.name}", "lib/*.so.*", "lib/*.dylib"),
    *("licenses", "share/zoneinfo", "ssl/cacert.pem"),
)
DROPPED = ("lib/libpython*",)
DROPPED_FROM_STDLIB = (
    *("test", "idlelib", "tkinter", "turtle.py", "turtledemo", "curses", "config-*", "*.orig"),
    *("lib-dynload/_test*", "lib-dynload/_ctypes_test*", "lib-dynload/*xx*"),
    *("lib-dynload/_tkinter*", "lib-dynload/_curses*", "lib-dynload/readline*"),
    "site-packages/conda-site.pth",
    "site-packages/*/direct_url.json",
    "site-packages/botocore/data/*/*/examples-1.json",
    "**/__pycache__",
)

# conda rewrites its build prefix on installation; doing so on import lets the tree move.
RELOCATION = """
import sys
_built_in = build_time_vars["prefix"]
build_time_vars = {
    name: value.replace(_built_in, sys.base_prefix) if isinstance(value, str) else value
    for name, value in build_time_vars.items()
}
"""


def python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-I", "-B", *arguments], check=True)


def install_wheels(requirements: Path, wheels: Path) -> None:
    pip = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")) / "pip"
    locked = ("--quiet", "--no-deps", "--require-hashes", "--only-binary=:all:", "-r", requirements)
    offline = ("--isolated", "--no-index", "--find-links", wheels)
    install = (pip, "install", *locked, *offline, "--no-compile", "--prefix", PREFIX)
    try:
        python(*install)
    except subprocess.CalledProcessError:
        print("Some wheels are missing or damaged; downloading them.", flush=True)
        python(pip, "download", *locked, "--dest", wheels)
        python(*install)
    python(pip, "check")


def matches(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def prune() -> None:
    kept = set(matches(PREFIX, KEPT))
    parents = {path.parent for path in kept}
    unlisted = {path for parent in parents for path in parent.iterdir()} - kept - parents
    for path in (*unlisted, *matches(PREFIX, DROPPED), *matches(STDLIB, DROPPED_FROM_STDLIB)):
        remove(path)


def drop_aws_documentation() -> None:
    """botocore's models hold every AWS service's manual, which only `help()` reads."""
    documentation = re.compile(rb'"documentation": ?"(?:[^"\\]++|\\.)*+"')
    for model in STDLIB.glob("site-packages/botocore/data/*/*/service-2.json.gz"):
        text = documentation.sub(b'"documentation":""', gzip.decompress(model.read_bytes()))
        model.write_bytes(gzip.compress(text, compresslevel=6, mtime=0))


def strip_symbols() -> None:
    for binary in matches(PREFIX, ("bin/python3.*", "lib/*.so.*", "lib/*/lib-dynload/*.so")):
        if not binary.is_symlink():
            # Not in place: this very process has some of them mapped.
            stripped = binary.with_name("stripped")
            subprocess.run(["strip", "--strip-unneeded", "-o", stripped, binary], check=True)
            stripped.replace(binary)


def make_movable() -> None:
    for bytecode in STDLIB.glob("__pycache__/_sysconfigdata*"):
        bytecode.unlink()
    for module in STDLIB.glob("_sysconfigdata*.py"):
        module.write_text(module.read_text() + RELOCATION)
    shutil.copy(OVERLAY / "stdlib/sitecustomize.py", STDLIB)


def compile_modules() -> None:
    # Unchecked hashes stay valid whatever times unpacking gives the sources.
    mode = "--invalidation-mode=unchecked-hash"
    python("-m", "compileall", "-q", "-f", "-j0", mode, "-s", PREFIX, STDLIB)


def check_imports() -> None:
    """Fail the build, not a user's run, if pruning or stripping broke a native module."""
    native = [module.name.partition(".")[0] for module in STDLIB.glob("lib-dynload/*.so")]
    plugins = [package.name for package in STDLIB.glob("site-packages/digline*/")]
    python("-c", f"import {', '.join(filter(str.isidentifier, native + plugins))}")


def without_build_details(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry.replace(mode=mode, mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def write_tar(destination: Path) -> None:
    files = [Path(folder, name) for folder, _, names in os.walk(PREFIX) for name in names]
    with tarfile.open(destination, "w", format=tarfile.GNU_FORMAT) as archive:
        # Files of one kind compress better side by side.
        for file in sorted(files, key=lambda file: (file.suffix, file)):
            archive.add(file, file.relative_to(PREFIX), filter=without_build_details)


def main() -> None:
    requirements, wheels, destination = map(Path, sys.argv[1:])
    make_movable()
    install_wheels(requirements, wheels)
    prune()
    drop_aws_documentation()
    # Mach-O files carry no debug data, and stripping would void their signatures.
    if sys.platform == "linux":
        strip_symbols()
    shutil.copytree(OVERLAY / "bin", PREFIX / "bin", dirs_exist_ok=True)
    compile_modules()
    check_imports()
    write_tar(destination)


if __name__ == "__main__":
    main()
