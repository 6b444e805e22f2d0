# Where built land spread from 1985 to 1991 and why, checked against what happened by 1999.
#
# Data: Plum Island Ecosystems, Massachusetts (Pontius and Parmentier 2014), from the R package
# lulcc, as shipped with landschaft.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  in_1985: {map: landuse.tif, band: "1985"}
  in_1991: {map: landuse.tif, band: "1991"}
  in_1999: {map: landuse.tif, band: "1999"}
  drivers: {stack: drivers.tif}
nodes:
  blocks:
    tool: cv.blocks
    settings: {size: 5000}
  expansion:
    tool: ml.potential
    inputs: {landscape: in_1985, later: in_1991, drivers: drivers, cv: blocks}
    settings: {classes: [built], sample: 20000, stratify: true, min_samples_leaf: 40}
  with_outcome:
    tool: stack.of
    inputs: {layers: [drivers, in_1991, in_1999]}
  cells:
    tool: sample.background
    inputs: {stack: with_outcome}
    settings: {n: 40000}
  check:
    tool: ml.score
    note: Among cells that were not built in 1991, does the potential pick those built by 1999?
    inputs: {model: expansion.model, table: cells}
    settings: {before: "1991", column: "1999"}
  contributions:
    tool: ml.importance
    inputs: {model: expansion.model, table: cells}
    settings: {before: "1991", column: "1999", scoring: roc_auc}
  report:
    tool: report.applicability
    inputs: {model: expansion.model, predictors: drivers, landscape: in_1985}
    settings: {title: "Expansion of built land on Plum Island"}
outputs:
  potential.tif: expansion.potential
  potential.png: expansion.potential
  contributions.csv: expansion.importance
  contributions_by_1999.png: contributions.importance
  scores_1991.csv: expansion.scores
  scores_1999.csv: check.scores
  report: report
