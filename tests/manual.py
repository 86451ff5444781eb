"""Running a page of the manual as a reader would. `python -m tests.manual` redraws its pictures.

A `python` block is a doctest. In a `console` block, each line after `$ ` goes to the shell, and
what follows must be its output, in which `...` stands for any text. An `sh` block is not run.
"""

import contextlib
import doctest
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def follow(page, folder):
    """Run the page's blocks in order, in an empty folder. Returns a report of each wrong one."""
    (folder / "examples").symlink_to(ROOT / "examples")
    text, names, wrong = page.read_text(encoding="utf-8"), {}, []
    with contextlib.chdir(folder):
        for block in _BLOCK.finditer(text):
            language, code = block.groups()
            if not code.startswith(">>> " if language == "python" else "$ "):
                wrong.append(f"this {language} block does not start with a prompt:\n{code}")
            elif language == "python":
                line = text.count("\n", 0, block.start(2))
                test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
                runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
                runner.run(test, out=wrong.append, clear_globs=False)
                names = test.globs
            else:
                wrong += _wrong_commands(code)
    return wrong


def _wrong_commands(code):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    parts = _COMMAND.split(code)[1:]
    for command, shown in zip(parts[::2], parts[1::2], strict=True):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        if done.returncode or not doctest.OutputChecker().check_output(shown, done.stdout, FLAGS):
            yield f"$ {command}\nshows:\n{shown}but exits {done.returncode} with:\n{done.stdout}"


def pictures(page):
    """The pictures that a page shows, each of which its own code must save under the same name."""
    targets = re.findall(r"!\[[^]]*\]\(([^)]+)\)", page.read_text(encoding="utf-8"))
    return [] if page.name == "README.md" else [page.parent / target for target in targets]


def redraw():
    from PIL import Image

    for page in filter(pictures, PAGES):
        with tempfile.TemporaryDirectory() as folder:
            if wrong := follow(page, Path(folder)):
                sys.exit("\n".join(wrong))
            for picture in pictures(page):
                with Image.open(Path(folder, picture.name)) as drawn:
                    small = drawn.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
                small.save(picture, optimize=True)
                print(picture.resolve().relative_to(ROOT))


if __name__ == "__main__":
    redraw()
