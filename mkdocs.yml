site_name: genoframe
site_description: From omics or SNP files to a small, honestly validated predictor
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
hooks:
  - tools/reference.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            # It cannot see the fields of a NamedTuple. tests/test_reference.py checks the names.
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            extensions: [tools/reference.py:Docstrings]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Jobs:
      - tutorials/signature.md
      - tutorials/published.md
      - tutorials/survival.md
      - tutorials/assays.md
      - tutorials/trial.md
      - tutorials/mapping.md
      - tutorials/textbook.md
      - tutorials/plugin.md
  - Looking things up:
      - formats.md
      - assays.md
      - plans.md
      - validation.md
      - cohorts.md
      - models.md
      - locked-test.md
      - trials.md
      - methods.md
      - command-line.md
      - api.md
      - nimbus.md
      - plugins.md
      - architecture.md
  - Evidence:
      - benchmarks.md
      - speed.md
      - alternatives.md
  - Reference:
      - reference/commands.md
      - reference/users.md
      - reference/recipes.md
      - reference/components.md
      - reference/others.md
      - reference/rules.md
      - reference/plugin-authors.md
      - reference/example-plugin.md
