site_name: genoframe
site_description: From gene expression or SNP files to a small, honestly validated predictor
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Tutorials:
      - tutorials/expression.md
      - tutorials/survival.md
      - tutorials/genomic.md
      - tutorials/textbook.md
  - Using it:
      - formats.md
      - command-line.md
      - validation.md
      - checks.md
      - survival.md
      - trials.md
      - models.md
      - locked-test.md
      - cohorts.md
      - nimbus.md
      - cluster.md
      - api.md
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
  - Extending it:
      - plugins.md
      - architecture.md
  - benchmarks.md
