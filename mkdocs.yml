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

nav:
  - README.md
  - Contents: docs/README.md
  - Learn:
      - Tutorial: docs/tutorial.md
      - Traps in comparing methods: docs/traps.md
      - Glossary: docs/glossary.md
  - Guides:
      - Data and tasks: docs/data.md
      - Choosing and combining methods: docs/choosing.md
      - Tuning: docs/search.md
      - Running and resuming: docs/running.md
      - GPUs and clusters: docs/cluster.md
      - The leaderboard and MLflow: docs/leaderboard.md
      - Predictions and explanations: docs/using-a-model.md
      - Your own methods: docs/extending.md
      - What a part can do: docs/parts.md
      - A worked example: docs/worked-example.md
  - Reference:
      - Methods: docs/methods.md
      - Heads and parts: docs/components.md
      - Specs and commands: docs/spec.md
      - Results and metrics: docs/results.md
      - Python: docs/api.md
      - Changelog: CHANGELOG.md
  - Evidence:
      - What has been measured: docs/evidence.md
      - What each recipe was checked against: docs/checked.md
      - The stored studies: leaderboard/README.md
      - Main leaderboard: leaderboard/leaderboard.md
      - Published figures: leaderboard/published/README.md
  - Contribute:
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
