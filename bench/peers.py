"""The tools that weir is measured beside: each version of each, by its name and version."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from harness import conda, debian13

Versions = dict[str, str]


def by_version(tool: str, paths: Iterable[object]) -> Versions:
    versions = {}
    for path in map(str, filter(None, paths)):
        said = subprocess.check_output([path, "--version"], text=True)
        versions[f"{tool} {re.findall(r'[0-9]+[.][0-9]+', said)[0]}"] = path
    return versions


def on_path(tool: str) -> list[object]:
    return [shutil.which(tool, path=folder) for folder in os.get_exec_path()]


@dataclass
class Peers:
    fetches: bool  # the newest, from Debian 13 and conda-forge

    def with_debian13(self, package: str, tool: str) -> Versions:
        newest = debian13("wrap", package, tool) if self.fetches else None
        return by_version(tool, [*on_path(tool), newest])

    def with_conda(self, tool: str) -> Versions:
        newest = conda(tool) / "bin" / tool if self.fetches else None
        return by_version(tool, [*on_path(tool), newest])

    @functools.cached_property
    def perf(self) -> Versions:
        return self.with_debian13("linux-perf", "perf")

    @functools.cached_property
    def bpftrace(self) -> Versions:
        return self.with_debian13("bpftrace", "bpftrace")

    @functools.cached_property
    def strace(self) -> Versions:
        return self.with_conda("strace")

    @functools.cached_property
    def py_spy(self) -> Versions:
        return self.with_conda("py-spy")

    def names(self) -> list[str]:
        return [*self.perf, *self.bpftrace, *self.strace, *self.py_spy]
