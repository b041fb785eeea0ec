site_name: cil-bench
site_description: A benchmark suite for class-incremental learning
strict: true
use_directory_urls: false  # so that site/index.html can be opened without a server
hooks: [scripts/mkdocs_layout.py]  # it makes the paths below relative to the repository
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md]

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host
  navigation_depth: 3
extra_css: [docs/assets/manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /leaderboard/results/

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [suite]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            members_order: source
            filters: ["!^_"]
            separate_signature: true
            show_signature_annotations: true
            line_length: 90

nav:
  - README.md
  - Learn:
      - Quickstart: docs/quickstart.md
      - Tutorial: docs/tutorial.md
      - Traps in comparing methods: docs/traps.md
      - Glossary: docs/glossary.md
  - Set up a study:
      - Specs and commands: docs/spec.md
      - Data: docs/data.md
      - Online, domain and blurry streams: docs/streams.md
      - Backbones: docs/backbones.md
      - Frozen backbones: docs/features.md
      - Protocols: docs/protocols.md
      - Search: docs/search.md
  - Run it:
      - Time and status: docs/time-and-status.md
      - Resuming: docs/resuming.md
      - Clusters: docs/cluster.md
      - GPUs: docs/gpu.md
      - Performance: docs/performance.md
  - Read the results:
      - Results: docs/results.md
      - Leaderboard: docs/leaderboard.md
      - Explanations: docs/explanations.md
      - Using a model: docs/using-a-model.md
  - Methods:
      - All methods: docs/methods.md
      - ICICLE: docs/icicle.md
      - Drift fusion: docs/drift-fusion.md
      - The cold start: docs/cold-start.md
      - Our learners: docs/interpretable.md
      - Prompts and adapters: docs/transformers.md
      - Rehearsal: docs/rehearsal.md
      - What each was checked against: docs/checked.md
      - Published tables: docs/published.md
      - Reproduction: docs/reproduction.md
  - Stored results:
      - The studies: leaderboard/README.md
      - Main leaderboard: leaderboard/leaderboard.md
      - Published figures: leaderboard/published/README.md
  - Extend:
      - Extending: docs/extending.md
      - Parts: docs/parts.md
      - A worked example: docs/worked-example.md
      - Debugging: docs/debugging.md
      - Your own metrics: docs/own-metrics.md
      - Your own training loop: docs/own-loop.md
      - API reference: docs/api.md
      - Architecture: docs/architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
