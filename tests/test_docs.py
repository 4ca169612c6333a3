"""The manual runs: its Python as scripts, its commands through the parser, and its links.

The guide's commands also run, on the files that their page's Python writes.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from quiesce.cli.options import COMMANDS, parse

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# These need a board, or minutes of synthesis or simulation; their own tests run them.
SLOW_OR_ATTACHED = re.compile(r"^(build|estimate|explore|verify)|--port|search/")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text())


def commands(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    return re.findall(r"(?m)^(?:\w+=\S+ )*quiesce ([^&|>\n]*)", script)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_runs(page, tmp_path, command):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    result = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    for line in commands(page) * page.startswith("docs/guide/"):
        if not SLOW_OR_ATTACHED.search(line):
            command(*shlex.split(line, comments=True))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_parse(page):
    for line in commands(page):
        assert parse(shlex.split(line, comments=True)).command in COMMANDS


def test_the_guide_is_short_enough_to_finish():
    guide = [path for page, path in PAGES.items() if page.startswith("docs/guide/")]
    assert sum(len(path.read_text().split()) for path in guide) <= 7000


def leads_somewhere(path, target, anchor):
    linked = path.parent / target if target else path
    if not (anchor and linked.exists()):
        return linked.exists()
    prose = re.sub(r"(?ms)^```.*?^```", "", linked.read_text().lower())
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return anchor in [re.sub(r"[^\w\- ]", "", text).replace(" ", "-") for text in headings]


def test_links_lead_somewhere():
    broken = [
        f"{path.name} links to {target}#{anchor}"
        for path in [*PAGES.values(), ROOT / "CHANGELOG.md"]
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text())
        if not leads_somewhere(path, target, anchor)
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\((docs/[\w/-]+\.md)", PAGES["README.md"].read_text()))
    assert listed == PAGES.keys() - {"README.md"}
