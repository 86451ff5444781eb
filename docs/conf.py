"""The manual as a site, which `.ci/site` builds. Its sources start at the root of the checkout."""

import inspect
import re
import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

import online_mom as om
from online_mom import callcenter, energy

project = "online_mom"
release = installed_version("online-mom")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
myst_heading_anchors = 3

default_role = "py:obj"  # in a docstring, `Moments` is code, and a link if there is such a name
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "special-members": "__call__"}
autosummary_generate = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = html_copy_source = False

# The reference's headings, by the part of the package that defines each name.
SECTIONS = {
    "Accumulators": ["accumulators"],
    "Families": ["families"],
    "Regression": ["regression"],
    "Scopes": ["scopes"],
    "Results": ["inference", "plots"],
    "Merging, saving and frames": ["contract", "persistence", "engines", "checks"],
    "river components": ["components"],
    "Call centers": ["callcenter"],
    "Building energy": ["energy"],
    "Exceptions": ["errors"],
}
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (om, callcenter, energy)
    for name in module.__all__
}


def settings_of(cls):
    """The arguments of `__init__`, where Sphinx would show the catch-all ones of `__new__`."""
    if not inspect.isfunction(cls.__init__):
        return ""
    _, *settings = inspect.signature(cls.__init__).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in settings])


def reference_page(name, value):
    lines = [short := name.rpartition(".")[2], "=" * len(short), ""]
    if not inspect.isclass(value):
        return [*lines, f".. autofunction:: {name}"]
    if issubclass(value, Exception):
        return [*lines, f".. autoexception:: {name}", "   :show-inheritance:"]
    lines.append(f".. autoclass:: {name}{settings_of(value)}")
    if issubclass(value, om.Family) and value is not om.Family:  # what all share is shown once
        return [*lines, "   :no-members:", "", "   It has every reading and method of `Family`."]
    foreign = {base.__name__ for base in value.__mro__ if "online_mom" not in base.__module__}
    return [*lines, f"   :inherited-members: {', '.join(sorted(foreign))}"]


def write_reference(app):
    folder = Path(app.srcdir, "docs/api")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, value in PUBLIC.items():
        text = "\n".join(reference_page(name, value))
        (folder / f"{name}.rst").write_text(f"{text}\n", encoding="utf-8")


def list_of_names():
    for title, parts in SECTIONS.items():
        names = [name for name, value in PUBLIC.items() if value.__module__.split(".")[1] in parts]
        rows = "".join(f"   ~{name}\n" for name in names)
        options = "   :toctree: api\n   :signatures: none\n"
        yield f"\n## {title}\n\n```{{eval-rst}}\n.. autosummary::\n{options}\n{rows}```\n"


def menu(readme):
    """Each row of the README's table of pages is a part of the menu."""
    table = readme.partition("\n## Manual\n")[2]
    for part, links in re.findall(r"^\| ([^|]+) \| (\[.*) \|$", table, re.MULTILINE):
        pages = "\n".join(re.findall(r"\]\(([^)]+)\.md\)", links))
        yield f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}\n```\n"


def add_lists(app, page, source):
    """These are not in the pages themselves, which must also read well as plain Markdown."""
    if page == root_doc:
        source[0] += "".join(menu(source[0]))
    elif page == "docs/api":
        source[0] += "".join(list_of_names())


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_lists)
