site_name: kerneltd
theme:
  name: material
  font: false
nav:
  - Jobs:
      - Evaluate a policy: index.md
      - remaining-life.md
      - customer-value.md
      - compare.md
      - control.md
      - cpp.md
  - Using it:
      - estimators.md
      - data.md
      - automatic.md
      - intervals.md
      - online.md
      - sparse.md
      - plots.md
      - large-logs.md
  - Reference:
      - glossary.md
      - api.md
      - method.md
      - limits.md
      - benchmarks.md
      - paper.md
      - file-format.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-mml-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            filters: ["!^_"]
