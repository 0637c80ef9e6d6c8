site_name: bonsai
site_description: Gradient-boosted trees with an executable specification
site_dir: build/site
use_directory_urls: false  # so that the pages also open as files

theme:
  name: material
  font: false  # the reader's own, so that a page loads nothing from elsewhere
  icon: { logo: material/tree }
  palette: { primary: custom, accent: teal }
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]

hooks: [tools/docs/hooks.py]
validation: { anchors: warn, unrecognized_links: warn }
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            docstring_section_style: list
            merge_init_into_class: true

nav:
  - Start:
      - bonsai: index.md
      - installing.md
      - moving.md
      - benchmarks.md
      - limits.md
      - changelog.md
      - Licence: licence.md
  - Guide:
      - guide/index.md
      - guide/tree-by-hand.md
      - guide/boosting.md
      - guide/objectives.md
      - guide/binning.md
      - guide/splits.md
      - guide/growers.md
      - guide/sampling.md
      - guide/regularisation.md
      - guide/categories.md
      - guide/shap.md
      - guide/same-bits.md
  - Manual:
      - Fitting:
          - training.md
          - scikit-learn.md
          - defaults.md
          - command-line.md
          - cross-validation.md
          - long-fits.md
          - flat-interface.md
      - Data:
          - tables.md
          - data-files.md
          - sparse.md
          - categories.md
      - Models:
          - trees.md
          - classes-and-metrics.md
          - ranking.md
          - intervals.md
          - custom-objectives.md
          - dart.md
      - Understanding:
          - inspecting.md
          - explanations.md
          - pictures.md
      - Deploying:
          - serving.md
          - export-and-import.md
      - Scaling:
          - large-data.md
          - dask.md
          - cuda.md
  - Reference:
      - parameters.md
      - api.md
      - model-format.md
      - determinism.md
  - Internals:
      - architecture.md
      - backends.md
      - development.md
