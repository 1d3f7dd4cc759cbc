#!/usr/bin/env python3
"""Regenerate lock.json from requirements.in. Needs `micromamba` and `uv` on PATH."""

import json
import os
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import unquote

HERE = Path(__file__).resolve().parent
PYTHON = "3.13"

# Nix's name for each system, then conda's and uv's.
SYSTEMS = {
    "x86_64-linux": ("linux-64", "x86_64-manylinux_2_17"),
    "aarch64-linux": ("linux-aarch64", "aarch64-manylinux_2_17"),
    "x86_64-darwin": ("osx-64", "x86_64-apple-darwin"),
    "aarch64-darwin": ("osx-arm64", "aarch64-apple-darwin"),
}
OLDEST_HOSTS = {
    "CONDA_OVERRIDE_GLIBC": "2.17",
    "CONDA_OVERRIDE_OSX": "11.0",
    "MACOSX_DEPLOYMENT_TARGET": "11.0",
}

# What conda installs beside CPython and a worker never loads.
LEFT_OUT = {
    *("ld_impl_linux-64", "ld_impl_linux-aarch64", "zstd"),  # the linker
    *("libpython", "python_abi", "pip"),  # the executable is static, and ensurepip has pip
    *("libgcc", "libgomp", "_openmp_mutex"),  # the server itself needs the host's libgcc
    *("tk", "ncurses", "readline"),  # windows and terminals
}

Package = dict[str, str]


def output_of(*command: str) -> str:
    environment = os.environ | OLDEST_HOSTS
    return subprocess.check_output(command, env=environment, cwd=HERE, text=True)


def conda_packages(platform: str) -> list[Package]:
    solution = output_of(
        *("micromamba", "create", "--dry-run", "--json", "--no-rc", "--name", "relock"),
        *("--override-channels", "--channel", "conda-forge", "--platform", platform),
        f"python={PYTHON}",
    )
    return [
        {
            "name": package["name"],
            "version": package["version"],
            "license": package["license"],
            "file": f"{package['subdir']}/{package['fn']}",
            "sha256": package["sha256"],
        }
        for package in json.loads(solution)["actions"]["LINK"]
        if package["name"] not in LEFT_OUT
    ]


def wheels(platform: str) -> list[Package]:
    solution = output_of(
        *("uv", "pip", "compile", "requirements.in", "--quiet", "--format", "pylock.toml"),
        *("--only-binary", ":all:", "--python-version", PYTHON, "--python-platform", platform),
    )
    return [
        {
            "name": package["name"],
            "version": package["version"],
            "file": unquote(package["wheels"][0]["url"].rpartition("/")[2]),
            "sha256": package["wheels"][0]["hashes"]["sha256"],
        }
        for package in tomllib.loads(solution)["packages"]
    ]


def render(by_system: dict[str, list[Package]]) -> str:
    """One package a line, and once only where every system has the same file."""
    lines = set()
    for system, packages in by_system.items():
        for package in packages:
            shared = all(package in others for others in by_system.values())
            entry = {"name": package["name"], "system": "any" if shared else system} | package
            lines.add(f"    {json.dumps(entry)}")
    return "[\n" + ",\n".join(sorted(lines)) + "\n  ]"


def main() -> None:
    conda = render({system: conda_packages(names[0]) for system, names in SYSTEMS.items()})
    python = render({system: wheels(names[1]) for system, names in SYSTEMS.items()})
    lock = f'{{\n  "python": "{PYTHON}",\n  "conda": {conda},\n  "wheels": {python}\n}}\n'
    (HERE / "lock.json").write_text(lock)


if __name__ == "__main__":
    main()
