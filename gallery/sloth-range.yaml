# The range of the brown-throated sloth from climate and biome, explained and with its support.
#
# Data: records of Bradypus variegatus, WorldClim variables and WWF biomes, as shipped with
# landschaft. Presences against background give relative suitability, not a probability.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  sightings: {table: bradypus.csv, x: lon, y: lat, crs: "EPSG:4326"}
  climate: {stack: bioclim.tif}
  biome: {map: biome.tif}
nodes:
  layers:
    tool: stack.of
    inputs: {layers: [climate, biome]}
  records:
    tool: sample.background
    inputs: {stack: layers, presences: sightings}
    settings: {n: 2000}
  blocks:
    tool: cv.blocks
    settings: {size: 500000}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: blocks}
    settings: {column: presence, categorical: [biome], n_estimators: 300}
  parts:
    tool: cv.split
    note: Importance is measured on blocks that a second model did not learn from.
    inputs: {table: records, cv: thirds}
  thirds:
    tool: cv.blocks
    settings: {size: 500000, k: 3}
  development:
    tool: ml.fit
    inputs: {table: parts.training}
    settings: {column: presence, categorical: [biome], n_estimators: 300}
  importance:
    tool: ml.importance
    inputs: {model: development.model, table: parts.validation}
    settings: {scoring: roc_auc, n_repeats: 10}
  rainfall:
    tool: ml.partial
    inputs: {model: fit.model}
    settings: {predictor: bio12}
  by_biome:
    tool: ml.partial
    inputs: {model: fit.model}
    settings: {predictor: biome}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: layers}
  at_sightings:
    tool: sample.points
    inputs: {table: sightings, stack: predict.probability}
  report:
    tool: report.applicability
    inputs: {model: fit.model, predictors: layers}
    settings: {title: "The range of the brown-throated sloth"}
outputs:
  suitability.tif: predict.probability
  suitability.png: predict.probability
  importance.png: importance.importance
  rainfall.png: rainfall
  biome.png: by_biome
  scores.csv: fit.scores
  sightings.csv: at_sightings
  report: report
