"""Runs each page's code blocks in order, in an empty folder.

A Python block that starts with `# NAME.py` is saved under that name, and any other is executed.
In a shell block, `pcx` commands run on little data, and `pip install -e` is imitated.
A `console` block needs real data or much time, and only its flags are checked.
"""

import re
import shlex
from pathlib import Path

import click
import pytest

import pcx
from installing import install_project
from pcx.cli import main
from props import PROPS

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    str(page.relative_to(ROOT))
    for page in sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
BRIEF = {
    "run": "--limit 10",
    "train": "--limit 20 --points 64 --epochs 1",
    "compare": "--limit 20 --points 64 --epochs 1 --seeds 2",
}


@pytest.mark.parametrize("page", PAGES)
def test_the_code_runs(page, cli, monkeypatch, request):
    blocks = BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
    if any("png" in code for _, code in blocks):
        request.getfixturevalue("opengl")
    names = {"__name__": "page"} | PROPS.get(Path(page).name, dict)()
    for language, code in blocks:
        if language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_line(shlex.split(line, comments=True), cli, monkeypatch)
        elif file := re.match(r"# (\S+\.py)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        else:
            exec(compile(code, page, "exec"), names)


def run_line(words, cli, monkeypatch):
    match words:
        case ["pcx", "new", kind, name] if name in (own.name for own in pcx.Registry().parts(kind)):
            pytest.skip(f"{name} is installed already, as after following the page")
        case ["pcx", command, *rest]:
            names_objects = "_test_" in shlex.join(rest) or "run" in rest  # A sample may lack them.
            brief = [] if names_objects else re.findall(r"(\S+) (\S+)", BRIEF.get(command, ""))
            cli(command, *rest, *(word for pair in brief if pair[0] not in rest for word in pair))
        case ["pip", "install", "-e", folder]:
            install_project(Path(folder), monkeypatch)
        case [_, *_]:
            pytest.fail(f"Cannot run {shlex.join(words)}. Put it in a `console` block.")


def test_the_long_commands_have_flags_that_exist():
    text = "\n".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md"))
    lines = re.findall(r"^\$ .*?\bpcx (\w+ .*)", text.replace("\\\n", " "), re.MULTILINE)
    assert len(lines) > 10
    for command, *words in (shlex.split(line, comments=True) for line in lines):
        known = {flag for option in main.get_command(None, command).params for flag in option.opts}
        assert {word for word in words if word.startswith("--")} <= known


def test_no_command_is_cut_short_in_the_help(cli):
    assert "...\n" not in cli("--help").output.partition("Commands:")[2]


def test_an_options_text_is_wrapped_as_one_paragraph(cli):
    lines = cli("list entropy").output.partition("  --set")[2].splitlines()[1:]
    assert [line for line in lines if not re.match(r"  --set| {6}\S", line)] == []


def test_every_flag_is_explained_in_a_sentence():
    for name in main.list_commands(None):
        for flag in main.get_command(None, name).params:
            text = (flag.help if isinstance(flag, click.Option) else "It needs none.").partition(
                "  ["
            )[0]
            assert len(text.split()) >= 3, (name, flag.name)
            assert text.endswith("."), (name, flag.name)


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Give --up y or --up z.", "Give up='y' or up='z'."),
        ("Leave out --kernel.", "Leave out `kernel`."),
        ("Or --overwrite. Use --limit 5, then.", "Or overwrite=True. Use limit=5, then."),
        ("Try --set train.turn=0.", "Try options={'train': {'turn': 0}}."),
        (
            ("Give --set wrap.up=y (in Python, `up` of pcx.wrap)."),
            "Give pcx.wrap(..., up='y').",
        ),
        ("Run `pcx train --task x` on a--up or '--data'.", None),
    ],
)
def test_an_error_in_python_names_the_argument(written, in_python):
    assert str(pcx.PcxError(written)) == (in_python or written)


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"


def test_every_option_is_explained_in_a_sentence():
    registry = pcx.Registry()
    parts = [
        part
        for kind in ("model", "interpreter", "renderer", "dataset")
        for part in registry.parts(kind)
    ]
    classes = [pcx.Recipe, *filter(None, (getattr(part.load(), "Options", None) for part in parts))]
    texts = [field.description for own in classes for field in own.model_fields.values()]
    assert len(texts) > 150
    assert [
        text for text in texts if not re.fullmatch(r"[A-Z`]\S*(\s+\S+){2,}\s+\S+\.", text or "")
    ] == []
