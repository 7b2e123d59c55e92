title: Calibrating classifiers
author: the cpc authors
copyright: "2026"

only_build_toc_files: true
exclude_patterns: [_build, ".*", "**.ipynb_checkpoints", cache, dist, runs, work]

# The notebooks are committed with their outputs, and `make test` proves them.
execute:
  execute_notebooks: "off"
  stderr_output: error

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

# book/tools/extension.py fills in the address, from GITHUB_REPOSITORY.
repository:
  url: ""

latex:
  use_jupyterbook_latex: false

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
    - sphinx_exercise
    - sphinxcontrib.bibtex
  local_extensions:
    book.tools.extension: .
  recursive_update: true
  config:
    language: en
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_search_scorer: book/tools/search_scorer.js
    html_context:
      default_mode: auto  # light or dark, as the reader's system is
    html_theme_options:
      navbar_persistent: []  # otherwise there are two search bars, and the phone menu is dead
      show_toc_level: 1
    myst_heading_anchors: 3
    nb_merge_streams: true
    bibtex_default_style: plain
    bibtex_reference_style: round_author_year  # from book/tools/extension.py
    # The docstrings give types and shapes in words, so neither they nor signatures need links.
    autodoc_typehints: none
    autodoc_inherit_docstrings: false
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    default_role: literal
    napoleon_google_docstring: false
    napoleon_use_param: false
    napoleon_use_keyword: false
    napoleon_use_rtype: false
    napoleon_custom_sections: [[Attributes, params_style]]
    toc_object_entries_show_parents: hide
    copybutton_exclude: ".linenos, .gp, .go"
