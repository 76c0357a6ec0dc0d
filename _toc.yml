# New chapters, assignments and manual pages join by their file names.
format: jb-book
root: chapters/index
parts:
  - caption: Chapters
    numbered: 2
    chapters:
      - glob: chapters/[0-9][0-9]-*
  - caption: Exercises
    chapters:
      - glob: exercises/*
  - caption: Reference
    chapters:
      - file: chapters/primer
      - file: chapters/notation
      - file: chapters/glossary
      - file: chapters/api
        sections:
          - file: chapters/api-nn
          - file: chapters/api-functional
          - file: chapters/api-formulas
          - file: chapters/api-normlab
      - file: chapters/bibliography
  - caption: Worked solutions
    chapters:
      - glob: solutions/*
  - caption: Manual
    chapters:
      # A page joins at the first glob that it fits. Each must find one, so the last takes docs/writing.
      - glob: docs/learning
      - glob: docs/teaching
      - glob: docs/lms
      - glob: docs/quizzes
      - glob: docs/slides
      - glob: docs/jupyterhub
      - glob: docs/grading
      - glob: docs/platforms
      - glob: docs/library
      - glob: docs/benchmarks
      - glob: docs/gpu
      - glob: docs/publishing
      - glob: docs/contributing
      - glob: docs/exercises
      - glob: docs/*
