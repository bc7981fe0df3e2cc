site_name: genoframe
site_description: From gene expression or SNP files to a small, honestly validated predictor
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
  - Tutorials:
      - tutorials/expression.md
      - tutorials/survival.md
      - tutorials/assays.md
      - tutorials/genomic.md
      - tutorials/textbook.md
  - Using it:
      - formats.md
      - formats-assays.md
      - command-line.md
      - plans.md
      - validation.md
      - checks.md
      - survival.md
      - trials.md
      - mapping.md
      - models.md
      - locked-test.md
      - cohorts.md
      - assays.md
      - nimbus.md
      - cluster.md
      - api.md
      - pipelines.md
  - Methods:
      - methods/signature.md
      - methods/iffs.md
      - methods/metagenes.md
      - methods/thinning.md
      - methods/multiclass.md
      - methods/forest.md
      - methods/genomic.md
      - methods/block-regression.md
      - methods/classic.md
  - Reference:
      - reference/users.md
      - reference/recipes.md
      - reference/components.md
      - reference/others.md
      - reference/plugin-authors.md
  - Extending it:
      - plugins.md
      - plugins/learning.md
      - plugins/protocols.md
      - plugins/assays.md
      - plugins/readers.md
      - plugins/outcomes.md
      - architecture.md
  - Evidence:
      - benchmarks.md
      - speed.md
      - alternatives.md
