site_name: kerneltd
theme:
  name: material
  font: false
nav:
  - Tutorial: index.md
  - Which estimator: estimators.md
  - Examples:
      - remaining-life.md
      - customer-value.md
  - Using it:
      - data.md
      - automatic.md
      - online.md
      - control.md
      - sparse.md
      - plots.md
      - large-logs.md
      - cpp.md
  - Reference:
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
