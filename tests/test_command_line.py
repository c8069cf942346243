"""What every command does alike. None of this needs privileges."""

import re
from pathlib import Path

import pytest
from harness import ROOT, run, weir

COMMANDS = "record trace stat script report export list compile doctor".split()


def test_the_version_is_the_projects():
    (version,) = re.findall(r"^  version: '(.*)'", (ROOT / "meson.build").read_text(), re.M)
    assert weir("--version").stdout == f"weir {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples(command):
    assert f"\n  {command} " in weir("--help").stdout
    text = weir(command, "--help").stdout
    assert f"weir {command}" in text.partition("\nExamples:\n")[2]
    assert weir("help", command).stdout == text


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_usage_has_its_exit_code(command):
    status = 125 if command in ("record", "trace", "stat") else 2
    assert "no option --no-such" in weir(command, "--no-such", status=status).stderr


def test_a_mistyped_command_gets_a_suggestion():
    assert "did you mean 'record'?" in weir("recrod", status=2).stderr


def test_the_layer_check_finds_an_upward_include():
    Path("src/base").mkdir(parents=True)
    Path("src/base/a.c").write_text('#include "abi/ring.h"\n#include "cli/options.h"\n')
    said = run(ROOT / "scripts/check-layers", "src", status=1).stderr
    assert said == "src/base/a.c: base/ may not include cli/\n"


def test_the_header_check_finds_a_name_that_is_defined_twice():
    Path("src").mkdir()
    for name in ("a.h", "b.h"):
        Path("src", name).write_text("struct range { int start; };\n")
    assert "redefinition" in run(ROOT / "scripts/check-headers", "src", status=1).stderr
