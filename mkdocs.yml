site_name: debiasglm
site_description: Regression on LLM-coded data, corrected with a few expert labels
theme:
  name: readthedocs
nav:
  - Start:
      - Overview: index.md
      - Before you fit: choosing.md
      - Coming from other packages: switching.md
  - Getting the labels:
      - Planning the labels: planning.md
      - Working with coders: coders.md
      - Input: input.md
  - Estimating:
      - Models: models.md
      - Documents that add up to units: units.md
      - Shares of classes: shares.md
      - Any statistic: statistics.md
      - Using the documents: text.md
      - Large data: large-data.md
  - Reporting:
      - Results: results.md
      - Saving: saving.md
  - Reference:
      - Methods: methods.md
      - Validation: validation.md
      - Benchmarking on your own data: benchmark.md
      - Shipped data: data.md
      - API reference: api.md
      - Contributing: contributing.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            force_inspection: true  # some docstrings are completed at import
            inherited_members: true
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.superfences
  - toc:
      permalink: true
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js
