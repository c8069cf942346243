"""Every `sh` block of the manual runs as written. A page's blocks share a folder, in order."""

import os
import re
import shutil

import pytest
from harness import ROOT, WEIR, run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.live
@pytest.mark.host
@pytest.mark.parametrize("page", filter(blocks, PAGES), ids=lambda page: page.name)
def test_the_commands_of_a_page(page):
    """With nothing but the examples, as for someone who has only the package."""
    shutil.copytree(ROOT / "examples", "examples")
    environment = {**os.environ, "PATH": f"{WEIR.parent}:{os.environ['PATH']}"}
    for block in blocks(page):
        run("bash", "-ec", block, env=environment, errors="replace")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_manual_is_short():
    assert sum(page.read_text().count("\n") for page in [PAGES[0], *PAGES[2:]]) <= 2200
