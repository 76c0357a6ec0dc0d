"""Run chapters through the cache, with values in their prose and no stale results.

myst-nb evaluates `{eval}` roles only without its cache, so they become glue here. Its cache knows only a
chapter's own code, so each run ends by printing the library files that it used.
"""

import json
import os
import shutil
from itertools import count
from pathlib import Path
from re import Match

from jupyter_cache import get_cache
from myst_nb.core.read import is_myst_markdown_notebook, read_myst_markdown_notebook
from myst_nb.sphinx_ import NbMetadataCollector
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from normgrade.book.chapters import replace_evals

from . import library
from .pages import has_changed

FIRST_CELL = """\
from booktools import library as _library
from myst_nb import glue as _glue
_digests = _library.snapshot()"""
LAST_CELL = """\
import json as _json
print(_json.dumps(_library.relevant(_digests, _library.loaded_modules())))"""


def hidden_cell(source: str) -> NotebookNode:
    return new_code_cell(source, metadata={"tags": ["remove-cell"]})


def with_glue(notebook: NotebookNode) -> NotebookNode:
    """Add the first and last cells, and after each cell with `{eval}` roles one that glues their values."""
    numbers = count()
    pending: list[str] = []

    def glue(role: Match[str]) -> str:
        key = f"value-{next(numbers)}"
        pending.append(f"_glue({key!r}, str({role[1]}), display=False)")
        return f"{{glue:text}}`{key}`"

    placed = [(hidden_cell(FIRST_CELL), 0)]
    for cell, line in zip(notebook.cells, notebook.metadata.source_map, strict=True):
        replace_evals(cell, glue)
        placed.append((cell, line))
        if pending:
            placed.append((hidden_cell("\n".join(pending)), line))
            pending.clear()
    placed.append((hidden_cell(LAST_CELL), 0))
    notebook.cells = [cell for cell, _ in placed]
    notebook.metadata.source_map = [line for _, line in placed]
    return notebook


def forget_if_stale(notebook: NotebookNode, cache_path: str) -> None:
    """Drop the notebook's cached run if a library file that it used has changed."""
    cache = get_cache(cache_path)
    try:
        record = cache.match_cache_notebook(notebook)
    except KeyError:
        return
    outputs = cache.get_cache_bundle(record.pk).nb.cells[-1].outputs
    used = json.loads("".join(output.text for output in outputs))
    if used != library.relevant(library.snapshot(), [*used]):
        cache.remove_cache(record.pk)


def read_chapter(text: str, cache_path: str) -> NotebookNode:
    notebook = with_glue(read_myst_markdown_notebook(text, add_source_map=True))
    forget_if_stale(notebook, cache_path)
    return notebook


def executed_pages(app: Sphinx) -> list[Path]:
    pages = Path(app.srcdir, "chapters").glob("*.md")
    return [page for page in pages if is_myst_markdown_notebook(page.read_text(encoding="utf-8"))]


def use_our_reader(app: Sphinx) -> None:
    config = app.env.mystnb_config  # type: ignore[attr-defined]
    reader = (f"{__name__}.read_chapter", {"cache_path": config.execution_cache_path}, False)
    config.custom_formats = {str(page): reader for page in executed_pages(app)}
    # Kernels inherit this, and so find booktools.
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def reread_after_library_change(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """Have Sphinx read the chapters again, so that `read_chapter` can judge each one's cached run."""
    changed = has_changed(env, "library_digests", library.snapshot())
    return [f"chapters/{page.stem}" for page in executed_pages(app)] if changed else []


def reread_failed_chapters(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """Sphinx takes a failed run for done, so the next build would pass and publish it with its traceback."""
    shutil.rmtree(Path(app.outdir, "reports"), ignore_errors=True)
    runs = {page: NbMetadataCollector.get_exec_data(env, page) for page in env.found_docs}
    return [page for page, run in runs.items() if run and not run["succeeded"]]


def connect(app: Sphinx) -> None:
    app.connect("builder-inited", use_our_reader, priority=900)
    app.connect("env-get-outdated", reread_after_library_change)
    app.connect("env-get-outdated", reread_failed_chapters)
