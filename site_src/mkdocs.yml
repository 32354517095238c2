# `merlin site build` adds the title and addresses from [merlin.site], and the pages that come from the archive.
use_directory_urls: false # Links name their files, so the site works from a folder on disk.

nav:
  - Scorecard: index.md
  - Suites: suites/index.md
  - Compare: compare.md
  - Choosing a provider: choosing.md
  - Speed: speed.md
  - Release gate: gate.md
  - Runs: runs.md
  - Blog:
      - blog/index.md
  - Methodology:
      - Methodology: methodology.md
      - Checks: checks.md
      - Interpreting results: interpreting.md
      - Trials: trials.md
      - Measuring speed: measuring-speed.md
      - Downloads: downloads.md
      - Writing suites: writing-suites.md
      - Datasets: datasets.md
      - Generated tests: generated-tests.md
      - Judged tests: judged-tests.md
      - Workspaces: workspaces.md

exclude_docs: |
  /blog/commentary/
  /assets/**/*.map

validation:
  nav:
    omitted_files: ignore

theme:
  name: material
  custom_dir: overrides
  font: false # A web font would come from another host.
  favicon: assets/icon.svg
  icon:
    logo: material/chart-box
  features: [navigation.tabs, navigation.indexes, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: { icon: material/weather-night, name: Switch to the dark theme }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: { icon: material/weather-sunny, name: Switch to the light theme }

extra_css: [assets/theme.css, assets/tables.css, assets/panels.css, assets/extra.css]
extra_javascript: [assets/site.js]
extra:
  polyfills: [assets/iframe-worker.js] # With a script of this name, the offline plug-in fetches none.

plugins:
  - search:
      separator: '[\s\-:/,]+' # A query such as phi4:latest is split at its colon, so the index must be too.
  - offline
  - blog:
      post_url_format: "{slug}"
      post_readtime: false
      archive: false
      authors: false

markdown_extensions:
  - admonition
  - attr_list
  - footnotes
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
