"""Go workloads, built by Debian's Go or by a release from conda-forge."""

import functools

import pytest
from harness import ROOT, Fixture, conda, private_copy

RELEASES = ("1.22", "1.26")


@functools.cache
def go_fixture(source, *flags, release=None):
    path = ROOT / "tests/workloads" / source
    go = conda(f"go-nocgo={release}") / "bin/go" if release else "go"
    build = ["env", "-u", "GOROOT", "CGO_ENABLED=0", go, "build", *flags]
    fixture = Fixture(path, path.stem, lambda output: [*build, "-o", output, path])
    if release:
        Fixture.declared.remove(fixture)
    return fixture


def builds(source, *flags, name="debian", marks=()):
    """A parameter: a function that gives a private copy of the program."""
    fixture = go_fixture(source, *flags)
    return pytest.param(lambda: private_copy(fixture.built), id=name, marks=marks)


def newer_builds(source, *flags):
    """The same for each of the newer releases."""
    return [
        pytest.param(
            lambda release=release: private_copy(go_fixture(source, *flags, release=release).built),
            id=release,
            marks=pytest.mark.extra,
        )
        for release in RELEASES
    ]
