site_name: tfrl
strict: true
use_directory_urls: false  # So that site/index.html opens without a server.
hooks: [docs/site_hooks.py]
exclude_docs: |
  site_hooks.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Web fonts would come from the network.
  features: [content.code.copy, navigation.prune]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # As on GitHub.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false  # The source is read, and TensorFlow is never imported.
            docstring_options: {warnings: false}  # Docstrings leave the types to signatures.
            docstring_section_style: list
            extensions: [griffe_inherited_docstrings]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true  # Ruff lays it out.
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
