"""What is shipped does its job away from the checkout."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, Program, run, weir

pytestmark = [pytest.mark.live, pytest.mark.host]

NAMED = Program("named.c")
WRITES = ["dd", "if=/dev/zero", "of=/dev/null", "bs=8192", "count=100"]
LIBRARIES_DO_NOT_LINK = 3  # as scripts/package exits


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """The unpacked package."""
    folder = tmp_path_factory.mktemp("shipped") / "root"
    package = run(ROOT / "scripts/package", "deb", timeout=280).stdout.strip()
    run("dpkg-deb", "--raw-extract", package, folder)
    return folder


@pytest.fixture(scope="module")
def packaged(shipped):
    return shipped / "usr/bin/weir"


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    made = run(ROOT / "scripts/package", "static", timeout=280, status=None)
    if made.returncode == LIBRARIES_DO_NOT_LINK:
        pytest.skip(made.stderr.splitlines()[-1])
    assert made.returncode == 0, made.stderr
    return shutil.copy(made.stdout.strip(), tmp_path_factory.mktemp("static") / "weir")


@pytest.mark.parametrize("form", ["packaged", "static"])
def test_the_main_job(shipped, form, request, tmp_path):
    """The checkout is hidden, unless the test's own folder is in it."""
    program = request.getfixturevalue(form)
    hide = "true" if ROOT in tmp_path.parents else f"mount -t tmpfs none '{ROOT}'"
    command = ["unshare", "--mount", "sh", "-c", f'{hide} && exec "$@"', "-", program]
    example = shipped / "usr/share/doc/weir/examples/big_writes.c"
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    run(*command, "record", "-e", example, "--", *WRITES, env=environment)
    lines = run(*command, "script", "--json").stdout.splitlines()
    assert [json.loads(line)["event"] for line in lines].count("bpf:big_writes") == 100


def test_the_static_program_needs_no_file(static):
    Path("empty/proc").mkdir(parents=True)
    shutil.copy(static, "empty/weir")
    assert run("chroot", "empty", "/weir", "--version").stdout == weir("--version").stdout
    run(static, "record", "--call-graph", "dwarf", "-u", "root", NAMED)
    assert "hot_one" in run(static, "report").stdout


def test_the_package_names_its_libraries_and_has_the_headers(shipped):
    assert re.search(r"^Depends: .*libbpf1", (shipped / "DEBIAN/control").read_text(), re.M)
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=shipped)
    run("diff", "-r", ROOT / "include", shipped / "usr/include/weir")


def test_the_packaged_manual_has_no_dead_link(shipped):
    pages = list((shipped / "usr/share/doc/weir").rglob("*.md"))
    assert len(pages) > 10
    for page in pages:
        targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readmes_first_command_finds_its_cause(shipped):
    manual = shipped / "usr/share/doc/weir"
    shutil.copytree(manual / "examples", "examples")
    command = re.search(r"```sh\n(.*)\n", (manual / "README.md").read_text())[1]
    environment = {**os.environ, "PATH": f"{shipped}/usr/bin:{os.environ['PATH']}"}
    assert "`keysCommand`" in run("sh", "-c", command, env=environment).stdout


def commands():
    return re.findall(r"^  (\w+) ", weir("--help").stdout, re.M)


def options_of(command):
    help_text = weir(command, "--help").stdout.split("Examples:")[0]
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", help_text, re.M))


def manual_page(shipped, name):
    source = run("zcat", shipped / f"usr/share/man/man1/{name}.1.gz").stdout
    result = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", input=source)
    assert result.stderr == ""
    return result.stdout


def test_every_command_and_option_is_in_the_manual(shipped):
    overview = manual_page(shipped, "weir")
    assert len(commands()) >= 9
    for command in commands():
        assert f"weir-{command}(1)" in overview
        page = manual_page(shipped, f"weir-{command}")
        assert options_of(command) <= set(re.findall(r"--[\w-]+", page))


def bash_offers(shipped, *words):
    script = """source "$1"; shift; COMP_WORDS=(weir "$@") COMP_CWORD=$#
        _weir; printf '%s\\n' "${COMPREPLY[@]}" """
    completion = shipped / "usr/share/bash-completion/completions/weir"
    return set(run("bash", "-c", script, "-", completion, *words).stdout.split())


def test_bash_completion(shipped):
    Path("mine.c").touch()
    assert bash_offers(shipped, "re") == {"record", "report"}
    for command in commands():
        assert bash_offers(shipped, command, "--") == options_of(command)
    assert bash_offers(shipped, "record", "--call-graph", "") == {"fp", "dwarf"}
    assert bash_offers(shipped, "record", "--sampling", "=", "of") == {"off"}
    assert bash_offers(shipped, "record", "-e", "mi") == {"mine.c"}
    assert bash_offers(shipped, "record", "-F", "") == set()
    assert "md5sum" in bash_offers(shipped, "record", "-e", "a", ":", "b", "-g", "md5s")
    assert bash_offers(shipped, "record", "ls", "--call") == set()


@pytest.mark.parametrize(
    "typed, completed",
    [("exp", "export"), ("record --call-g\td", "record --call-graph=dwarf")],
)
def test_zsh_completion(shipped, typed, completed):
    """Types into a real shell, where `weir` only writes down its arguments."""
    Path(".zshrc").write_text(
        f"fpath=({shipped}/usr/share/zsh/vendor-completions $fpath)\n"
        "autoload compinit; compinit -u\n"
        'weir() { print -r -- "$*" >arguments; exit }\n'
        "zle-line-init() { print ready }; zle -N zle-line-init\n"
    )
    driver = """zmodload zsh/zpty; zpty shell zsh -d -i; zpty -r shell text '*ready*'
        zpty -w shell "weir $1"; zpty -r shell >/dev/null; true"""
    environment = {**os.environ, "ZDOTDIR": ".", "TERM": "vt100"}
    run("zsh", "-fc", driver, "-", typed + "\t", env=environment)
    assert Path("arguments").read_text() == completed + "\n"
