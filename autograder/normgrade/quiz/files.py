"""Write a quiz: as pools for Canvas or Moodle to import, or as papers with a key."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from html import escape
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..course.errors import Refused
from ..course.folder import write_atomically
from .paper import key_pdf, papers_pdf
from .questions import Question, draw, templates
from .tasks import TASKS

SUFFIXES = {"canvas": ".zip", "moodle": ".xml", "pdf": ".pdf"}
MOST_VERSIONS = 500
WORTH_PROCESSES = 400  # questions

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
# Both formats hold HTML as text, so it is escaped twice: here, and by the template.
_TEMPLATES.filters["html"] = escape
_TEMPLATES.filters["wording"] = lambda q: (
    f"<p>{escape(q.stem)}</p><pre>{escape(q.given)}</pre><p>{escape(q.prompt)}</p>"
)


def write_quiz(chapters: Sequence[int], versions: int, form: str, output: Path, secret: bytes) -> list[Path]:
    """Write `versions` of each of the chapters' templates, and return the files."""
    if unknown := [chapter for chapter in chapters if chapter not in TASKS]:
        raise Refused(f"There are questions for chapters 1 to {len(TASKS)}, but none for {unknown[0]}.")
    if versions > MOST_VERSIONS:
        raise Refused(f"A quiz may have {MOST_VERSIONS} versions at most, not {versions}.")
    if output.suffix.lower() != SUFFIXES[form]:
        raise Refused(f"The name of a {form} quiz must end with {SUFFIXES[form]}, unlike {output}.")
    chapters = sorted(set(chapters))
    title = f"Normalization layers: chapter{'s' * (len(chapters) > 1)} {', '.join(map(str, chapters))}"
    names = [name for chapter in chapters for name in templates(chapter)]
    pools = dict(zip(names, _pools(names, secret, versions), strict=True))
    if form == "pdf":
        papers = list(zip(*pools.values(), strict=True))
        files = {
            output: papers_pdf(title, papers),
            output.with_stem(f"{output.stem}-key"): key_pdf(title, papers),
        }
    else:
        files = {output: (_canvas if form == "canvas" else _moodle)(title, pools)}
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def _pool(secret: bytes, versions: int, template: str) -> list[Question]:
    return [draw(template, secret, version) for version in range(versions)]


def _pools(names: list[str], secret: bytes, versions: int) -> list[list[Question]]:
    pool = partial(_pool, secret, versions)
    if len(names) * versions < WORTH_PROCESSES:
        return list(map(pool, names))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        return list(processes.map(pool, names))


def _moodle(title: str, pools: dict[str, list[Question]]) -> bytes:
    return _TEMPLATES.get_template("moodle.xml").render(title=title, pools=pools).encode()


def _canvas(title: str, pools: dict[str, list[Question]]) -> bytes:
    # Canvas overwrites what it imported before under the same identifier.
    quiz = f"quiz{hashlib.sha256(repr(pools).encode()).hexdigest()[:16]}"
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, template in {"imsmanifest.xml": "manifest.xml", f"{quiz}.xml": "qti.xml"}.items():
            archive.writestr(
                name, _TEMPLATES.get_template(template).render(title=title, pools=pools, quiz=quiz)
            )
    return packed.getvalue()
