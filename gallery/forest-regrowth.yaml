# Forest regrowth potential from tree cover, soil, climate and land cover, on a lon/lat grid.
#
# All data are generated. The sample is balanced, so the scores rank places but are no probabilities:
# do not sum them to an area.
format: 1
inputs:
  land_cover: {stack: land_cover.tif}
  tree_cover: {map: tree_cover.tif}
  soil: {map: soil_carbon.tif}
  climate: {stack: climate.tif}
nodes:
  regrowth:
    tool: stack.persistence
    inputs: {stack: land_cover}
    settings: {earlier: [pasture], later: [forest], years_before: 3, years_after: 3}
  candidates:
    tool: raster.calc
    inputs: {layers: [regrowth.changed, regrowth.stayed]}
    settings: {expression: changed or stayed}
  forest:
    tool: raster.calc
    inputs: {layers: [tree_cover]}
    settings: {expression: tree_cover >= 60, name: forest}
  density:
    tool: raster.focal
    inputs: {map: forest}
    settings: {radius: 1000}
  distance:
    tool: raster.distance
    inputs: {map: forest}
    settings: {limit: 5000}
  axes:
    tool: stack.pca
    inputs: {stack: climate}
    settings: {components: 2}
  layers:
    tool: raster.align
    inputs: {layers: [density, distance, soil, axes.components], reference: tree_cover}
  records:
    tool: sample.cells
    inputs: {stack: layers, target: regrowth.changed, cells: candidates}
    settings: {design: balanced, n: 5000, within: 3000}
  folds:
    tool: cv.healpix
    settings: {depth: 10}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: folds}
    settings: {column: changed, min_samples_leaf: 10}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: layers, cells: regrowth.stayed}
  score:
    tool: stack.select
    inputs: {stack: predict.probability}
    settings: {keep: ["1"]}
  by_cell:
    tool: raster.zonal
    inputs: {stack: score}
    settings: {depth: 9}
outputs:
  potential.tif: score
  potential.png: score
  year.tif: regrowth.year
  by_healpix_cell.csv: by_cell
  scores.csv: fit.scores
