"""The README and the examples run as they are written, and the other pages' commands and links are real."""

import re
import runpy
import shlex
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from streamclf.cli.group import group

ROOT = Path(__file__).resolve().parents[2]
RUN = [ROOT / "README.md", *sorted(ROOT.glob("docs/examples/*.md"))]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def commands(code):
    """The words of each line, up to any pipe or redirection."""
    for line in code.replace("\\\n", " ").splitlines():
        if words := shlex.split(re.split(r" [|<>&]", line)[0], comments=True):
            yield words


def shape(text):
    """Without figures, which can differ between processors, and without alignment."""
    return re.sub(r"-?\d[\d.,]*(e[-+]\d+)?", "0", " ".join(text.split()))


@each(RUN)
def test_the_page_runs_and_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, code in FENCE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = ""
            for program, *arguments in commands(code):
                if program != "pip":  # `make wheel-check` tries the installation.
                    assert program == "streamclf"
                    result = CliRunner().invoke(group, arguments, catch_exceptions=False)
                    assert result.exit_code == 0, result.output
                    printed += result.output
        else:
            assert language == "text"
            for line in code.splitlines():
                assert shape(line) in shape(printed)
    assert any(tmp_path.iterdir())


@each(PAGES)
def test_commands_parse(page):
    text = page.read_text("utf-8")
    blocks = [code for language, code in FENCE.findall(text) if language in ("sh", "")]
    inline = re.findall(r"`(streamclf [^`]+)`", FENCE.sub("", text))
    examples = re.findall(r"^ +(streamclf \w+ .*)", text, re.MULTILINE) if page.stem == "commands" else []
    root = click.Context(group, **group.context_settings)
    for code in [*blocks, *inline, *examples]:
        code = "\n".join(re.findall(r"^streamclf (?:.*\\\n)*.*", code, re.MULTILINE))
        for _, name, *arguments in commands(code):
            if name.startswith("-"):
                assert CliRunner().invoke(group, [name]).exit_code == 0
            elif code in inline:  # Prose may leave arguments out, or stand a word in for a value.
                known = {flag for option in group.commands[name].params for flag in option.opts}
                assert {word for word in arguments if re.match(r"--?\w", word)} <= known | {"--help"}, code
            else:
                try:
                    group.commands[name].make_context(name, arguments, root)
                except click.exceptions.Exit as early:
                    assert early.exit_code == 0


@each(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_command_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "docs/commands.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/commands.md").read_text("utf-8"), "Run `make docs`."
