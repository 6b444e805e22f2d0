# A strip beside the plots, within every predictor's range, that is still a new combination.
#
# The data are generated. In this meadow higher ground is drier, except on an old dyke that a spring
# keeps wet. No plot lies on it; dyke.tif shows where it is.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  plots: {table: plots.csv, x: x, y: y, crs: "EPSG:3301"}
  drivers: {stack: drivers.tif}
nodes:
  records:
    tool: sample.points
    inputs: {table: plots, stack: drivers}
  matched:
    tool: cv.knndm
    inputs: {domain: drivers}
  by_transect:
    tool: cv.groups
    settings: {column: transect}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: matched}
    settings: {column: biomass, id: plot, site: transect}
  aoa:
    tool: ml.aoa
    inputs: {model: fit.model, predictors: drivers, compare: {by transect: by_transect}}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: drivers}
  distances:
    tool: cv.distances
    inputs: {table: records, domain: drivers, cv: matched}
  profile:
    tool: ml.error_profile
    inputs: {model: fit.model, predictors: drivers}
  report:
    tool: report.applicability
    inputs: {model: fit.model, predictors: drivers}
    settings: {title: "Biomass of a coastal meadow"}
outputs:
  biomass.tif: predict.map
  biomass.png: predict.map
  reason.tif: aoa.reason
  expected_error.tif: profile.expected_error
  distances.png: distances.summary
  thresholds.csv: aoa.thresholds
  scores.csv: fit.scores
  report: report
