site_name: pcx
site_description: Shows what 3D point-cloud networks have learned
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.superfences, pymdownx.highlight]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, plugins]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            filters: ["!^_", "!^model_config$"]
            show_if_no_docstring: false
            docstring_options: { warn_missing_types: false }
nav:
  - Start: index.md
  - Getting started: getting-started.md
  - How pcx works: terms.md
  - Which method to use: choosing.md
  - Guides:
      - guides/mistake.md
      - guides/cheating.md
      - guides/point.md
      - guides/drag.md
      - guides/latent.md
      - Is my kernel better?: tutorial.md
  - Your work:
      - data.md
      - your-model.md
      - input-check.md
      - segmentation.md
      - regression.md
  - Methods:
      - explanations.md
      - data-set.md
      - dgcnn.md
      - autoencoder.md
      - kernels.md
      - compare.md
  - Looking at results:
      - explorer.md
      - reports.md
  - Extending:
      - plugins/README.md
      - plugins/dataset.md
      - plugins/explanation.md
      - plugins/hooks.md
      - plugins/interpreter.md
      - plugins/kernel.md
      - plugins/model.md
      - plugins/renderer.md
      - embedding.md
  - Python API:
      - api/index.md
      - api/results.md
      - api/plugins.md
      - api/explain.md
      - api/nn.md
      - api/commands.md
  - Reference:
      - reference.md
      - formats.md
      - results.md
      - performance.md
      - architecture.md
