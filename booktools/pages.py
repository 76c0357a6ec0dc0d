"""Adjust pages as they are read and written."""

import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

CODE_BLOCK = re.compile(r"^(`{3,}).*?^\1$", re.MULTILINE | re.DOTALL)
LABEL_OR_HEADING = re.compile(r"^(?:\(.+\)=|#+ .+)$", re.MULTILINE)
ALWAYS_READ = ("chapters/bibliography",)


def outline(text: str) -> str:
    """A page's headings and their labels, which is all that links from other pages need."""
    return "\n\n".join(LABEL_OR_HEADING.findall(CODE_BLOCK.sub("", text))) + "\n"


def write_generated(folder: Path, pages: dict[str, str]) -> None:
    """Sphinx wants a file for each page. Git ignores these, and only a changed one is read again."""
    folder.mkdir(exist_ok=True)
    for gone in (path for path in folder.glob("*.md") if path.stem not in pages):
        gone.unlink()
    for name, text in pages.items():
        if not (path := folder / f"{name}.md").exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def outline_other_pages(app: Sphinx, docname: str, source: list[str]) -> None:
    if app.config.preview and docname not in (app.config.preview, *ALWAYS_READ):
        source[0] = outline(source[0])


def find_references(app: Sphinx, config: Config) -> None:
    """Each source has a file of its own, so that two authors never edit the same one."""
    config.bibtex_bibfiles = sorted(str(path) for path in Path(app.srcdir).glob("chapters/references/*.bib"))


def has_changed(env: BuildEnvironment, name: str, value: object) -> bool:
    """Whether the last build saw another value under this name."""
    before, vars(env)[name] = vars(env).get(name), value
    return before != value


def reread_for_new_references(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """The bibliography keeps to the files that there were when it was read."""
    return ["chapters/bibliography"] if has_changed(env, "references", app.config.bibtex_bibfiles) else []


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Jupyter Book always loads Thebe, which we do not use and whose script throws on every page."""
    scripts = context["script_files"]
    scripts[:] = [
        script for script in scripts if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]


def connect(app: Sphinx) -> None:
    app.add_config_value("preview", "", "env")  # the one page to build in full; see booktools.preview
    app.connect("config-inited", find_references)
    app.connect("env-get-outdated", reread_for_new_references)
    app.connect("source-read", outline_other_pages, priority=900)
    app.connect("html-page-context", drop_thebe, priority=900)
