"""The extension, on a miniature book with the real configuration."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from booktools.pdf import write_pdf
from booktools.preview import ROOT
from booktools.solutions import worked_solutions
from pypdf import PdfReader

INTRODUCTION = "# Assignment: exercises\n\n```python\nfrom normgrade import check\n```\n"
EXERCISE = """\
from normgrade.checking import Exercise

# %% statement points=1 minutes=1
# Doubling
#
# The statement.

# %% answer
def double(x):
    ### BEGIN SOLUTION
    return 2 * x  # quokka
    ### END SOLUTION

# %% explanation
# Because twice is double.

# %% checks
EXERCISE = Exercise(section="", inputs=None, expected=None, cases=())
"""
CHAPTER = """\
---
file_format: mystnb
kernelspec: {name: python3, display_name: Python 3}
---
# Chapter

```{code-cell}
import os
from normlab.used import value
with open(os.environ["RUNS"], "a") as runs:
    runs.write("x")
```

First {eval}`f"{value:.0%}"`.

```{code-cell}
value = "it's changed"
```

Then {eval}`value`.
"""


def test_worked_solutions_hold_statements_answers_and_explanations(book):
    page = worked_solutions("01-one", book)
    assert page.startswith("# Solutions 1: Assignment\n")
    assert page.endswith("def double(x):\n    return 2 * x  # quokka\n````\n\nBecause twice is double.\n")
    assert "The statement." in page and "<exercise-1-1>" in page


@pytest.fixture
def book(tmp_path):
    files = {
        "chapters/index.md": "# Home",
        "chapters/01-one.md": CHAPTER,
        "docs/new.md": "# A new page",
        "solutions/01-one/introduction.md": INTRODUCTION,
        "solutions/01-one/01-double.py": EXERCISE,
        "library/normlab/__init__.py": "",
        "library/normlab/used.py": "value = 0.5",
        "library/normlab/unused.py": "",
        "runs": "",
    }
    files |= {f"chapters/{page.name}": f"# {page.stem}" for page in ROOT.glob("chapters/[a-z]*.md")}
    files |= {f"docs/{page.name}": f"# {page.stem}" for page in ROOT.glob("docs/*.md")}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name in ("_config.yml", "_toc.yml", "chapters/bibliography.md"):
        shutil.copy(ROOT / name, tmp_path / name)
    for name in ("booktools", "chapters/static", "chapters/references"):
        shutil.copytree(ROOT / name, tmp_path / name)
    return tmp_path


def build(book):
    """Build the book; return the chapter's page and how often the chapter has run."""
    script = "from jupyter_book.cli.main import main; main()"
    environment = os.environ | {"PYTHONPATH": str(book / "library"), "RUNS": str(book / "runs")}
    subprocess.run([sys.executable, "-c", script, "build", ".", "-W"], cwd=book, env=environment, check=True)
    return (book / "_build/html/chapters/01-one.html").read_text(), len((book / "runs").read_text())


@pytest.mark.slow
def test_a_chapter_reruns_only_when_code_that_it_used_changes(book):
    page, runs = build(book)
    assert ">50%<" in page
    assert "s changed</span>." in page
    assert runs == 1
    manual = list(dict.fromkeys(re.findall(r'href="../docs/(\w+).html"', page)))
    assert manual[:2] == ["learning", "teaching"]
    assert "new" in manual

    written = {path: path.stat().st_mtime_ns for path in book.glob("_build/html/[a-z]*/*.html")}
    assert build(book) == (page, 1)
    assert written == {path: path.stat().st_mtime_ns for path in written}, "nothing is written again"

    (book / "library/normlab/unused.py").write_text("changed = True")
    (book / "chapters/01-one.md").write_text(CHAPTER + "\nMore prose.\n")
    page, runs = build(book)
    assert "More prose" in page
    assert runs == 1

    (book / "library/normlab/used.py").write_text("value = 0.75")
    page, runs = build(book)
    assert ">75%<" in page
    for file, text in {"01-one-chapter.ipynb": "First 75%.", "01-one.ipynb": "NotImplementedError"}.items():
        assert f'href="../notebooks/{file}"' in page
        assert text in (book / "_build/html/notebooks" / file).read_text()
    assert runs == 2


@pytest.mark.slow
def test_a_chapters_table_follows_its_exercises_and_is_otherwise_left_alone(book):
    (book / "chapters/01-one.md").write_text(CHAPTER + "\n<<exercises>>\n")
    page = book / "_build/html/chapters/01-one.html"
    assert "Doubling" in build(book)[0]
    written = page.stat().st_mtime_ns
    build(book)
    assert page.stat().st_mtime_ns == written
    (book / "solutions/01-one/02-triple.py").write_text(
        EXERCISE.replace("double", "triple").replace("Doubl", "Tripl")
    )
    assert "Tripling" in build(book)[0]


@pytest.mark.slow
def test_one_setting_takes_solutions_out_of_a_built_book(book):
    def files_with_the_answer():
        files = (path for path in (book / "_build/html").rglob("*") if path.is_file())
        return {path.name for path in files if re.search(b"twice is double|quokka", path.read_bytes())}

    def printed():
        write_pdf(book / "_build/html", book / "book.pdf")
        return "".join(page.extract_text() for page in PdfReader(book / "book.pdf").pages)

    build(book)
    assert files_with_the_answer() == {"01-one.html", "searchindex.js"}
    assert "quokka" in printed()
    settings = book / "_config.yml"
    settings.write_text(settings.read_text().replace("worked_solutions: true", "worked_solutions: false"))
    page, _ = build(book)
    assert not files_with_the_answer()
    assert "solutions/" not in page
    assert not re.search("quokka|Worked solutions", printed())


@pytest.mark.slow
def test_a_failed_chapter_fails_every_build_until_it_is_mended(book):
    chapter = book / "chapters/01-one.md"
    chapter.write_text(CHAPTER + "\n```{code-cell}\n1 / 0\n```\n")
    for _ in range(2):
        with pytest.raises(subprocess.CalledProcessError):
            build(book)

    chapter.write_text(CHAPTER + "\n{cite:t}`new2030`\n")
    (book / "chapters/references/new2030.bib").write_text(
        "@misc{new2030, author = {Synthetic Author}, title = {T}, year = {2030}, url = {https://example.org}}"
    )
    page, _ = build(book)
    assert "2030</a>" in page, "a source added since the last build can be cited"
    assert not list(book.glob("_build/html/**/*.log"))
