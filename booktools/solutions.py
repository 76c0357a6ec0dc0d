"""Make a page of worked solutions from each assignment, and list its exercises in its chapter."""

import re
from pathlib import Path

import yaml
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from normgrade.book.exercises import listed_in, with_exercises
from normgrade.content import assignment_names
from normgrade.course.release import source_notebook
from normgrade.exercises.notebooks import statement_number
from normgrade.exercises.starter import without_starter

from .assignments import for_the_book, links_of, listing, titled
from .pages import has_changed, write_generated

SOLUTION_MARKER = re.compile(r"^.*(?:BEGIN|END) (?:SOLUTION|MARK SCHEME).*\n?", re.MULTILINE)


def worked_solutions(name: str, root: Path) -> str:
    """Markdown for each exercise's statement, without its hints, and then its answer and explanation."""
    introduction, *cells = source_notebook(name, root / "solutions").cells
    exercises = [each for each in listed_in(root / "solutions") if each.assignment == name]
    parts = [titled(introduction.source, "Solutions", name).partition("\n")[0]]
    parts.append("Try each exercise, and read the checker's report, before you look here.")
    for cell in cells:
        tags = cell.metadata.get("tags", [])
        is_answer = cell.metadata.get("nbgrader", {}).get("solution") and "sweep" not in tags
        if number := statement_number(cell):
            exercise = exercises[number - 1]
            heading, _, statement = for_the_book(cell.source).partition("<details>")[0].partition("\n")
            parts.append(f"({exercise.label('solution')})=\n{heading}")
            parts += [
                f"::::{{div}} statement\n{statement.strip()}\n::::",
                links_of(exercise, root, "exercise"),
            ]
        elif is_answer or "worked-solution" in tags:
            text = without_starter(cell.source).replace("=== BEGIN MARK SCHEME ===", "How it is marked:")
            text = SOLUTION_MARKER.sub("", text).strip()
            parts.append(listing(text) if cell.cell_type == "code" else text)
        elif cell.cell_type == "markdown" and cell.source.startswith("### "):  # a later question
            parts.append(for_the_book(cell.source))
    return "\n\n".join(parts) + "\n"


def write_pages(app: Sphinx, config: Config) -> None:
    folder = Path(app.srcdir, "solutions")
    write_generated(
        folder, {name: worked_solutions(name, folder.parent) for name in assignment_names(folder)}
    )


def list_exercises(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname.startswith("chapters/"):
        source[0] = with_exercises(source[0], Path(app.env.doc2path(docname)))


def reread_for_changed_exercises(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """Any assignment's exercise may name a chapter's section."""
    times = {path: path.stat().st_mtime_ns for path in Path(app.srcdir).glob("solutions/*/*.py")}
    chapters = [page for page in env.found_docs if re.match(r"chapters/\d", page)]
    return chapters if has_changed(env, "exercise_times", times) else []


def leave_out_unless_wanted(app: Sphinx, config: Config) -> None:
    if config.worked_solutions:
        return
    config.exclude_patterns = [*config.exclude_patterns, "solutions"]
    contents = yaml.safe_load(Path(app.srcdir, config.external_toc_path).read_text(encoding="utf-8"))
    contents["parts"] = [part for part in contents["parts"] if part["chapters"] != [{"glob": "solutions/*"}]]
    shortened = Path(app.doctreedir, "_toc.yml")
    shortened.parent.mkdir(parents=True, exist_ok=True)
    shortened.write_text(yaml.safe_dump(contents), encoding="utf-8")
    config.external_toc_path = shortened.as_posix()
    # Sphinx never deletes a page, and those of an earlier build would be published with the rest.
    for page in Path(app.outdir, "solutions").glob("*.html"):
        page.unlink()
        Path(app.outdir, "searchindex.js").unlink(missing_ok=True)  # it would keep their words


def connect(app: Sphinx) -> None:
    app.add_config_value("worked_solutions", True, "env")
    app.connect("config-inited", write_pages)
    app.connect("env-get-outdated", reread_for_changed_exercises)
    app.connect("source-read", list_exercises)
    app.connect("config-inited", leave_out_unless_wanted)
