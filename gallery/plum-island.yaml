# Land use from terrain and distance to built land, with the map of where that is supported.
#
# Data: Plum Island Ecosystems, Massachusetts (Pontius and Parmentier 2014), from the R package
# lulcc, as shipped with landschaft.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  landuse: {map: landuse.tif, band: "1999"}
  drivers: {stack: drivers.tif}
nodes:
  blocks:
    tool: cv.blocks
    note: Neighbouring cells are near copies, so the threshold comes from whole blocks held out.
    settings: {size: 5000, k: 5}
  fit:
    tool: ml.fit
    inputs: {predictors: drivers, target: landuse, cv: blocks}
    settings: {sample: 5000, stratify: true, min_samples_leaf: 5}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: drivers}
    settings: {support: flag}
  report:
    tool: report.applicability
    inputs: {model: fit.model, predictors: drivers}
    settings: {title: "Land use on Plum Island in 1999"}
outputs:
  landuse_predicted.tif: predict.map
  probability.tif: predict.probability
  reason.tif: predict.reason
  prediction.png: predict.map
  importance.csv: fit.importance
  scores.csv: fit.scores
  report: report
  landuse.model: fit.model
