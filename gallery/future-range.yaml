# The sloth's range today and in a warmer, drier climate, and where the model has never seen that climate.
#
# Records and climate are real, as shipped with landschaft (WorldClim, in tenths of a degree). The
# scenario is made up: 4 degrees warmer, with a fifth less rain. A downloaded one would go through
# raster.align and stack.rename instead. The range seems to grow, but the figure shows that the
# model has no support for most of that.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  sightings: {table: bradypus.csv, x: lon, y: lat, crs: "EPSG:4326"}
  climate: {stack: bioclim.tif}
nodes:
  chosen:
    tool: stack.select
    inputs: {stack: climate}
    settings: {keep: [bio1, bio7, bio12]}
  today:
    tool: raster.clip
    inputs: {stack: chosen}
    settings: {bounds: [-95, -35, -33, 20]}
  warmer:
    tool: raster.calc
    inputs: {layers: [today]}
    settings: {expression: bio1 + 40, name: bio1}
  drier:
    tool: raster.calc
    inputs: {layers: [today]}
    settings: {expression: bio12 * 0.8, name: bio12}
  future:
    tool: stack.replace
    inputs: {stack: today, layers: [warmer, drier]}
  thinned:
    tool: sample.thin
    note: Sightings crowd where people go. About one for each cell is left.
    inputs: {table: sightings}
    settings: {distance: 50000}
  records:
    tool: sample.background
    inputs: {stack: today, presences: thinned}
    settings: {n: 2000}
  blocks:
    tool: cv.blocks
    settings: {size: 500000, stratify: true}
  fit:
    tool: ml.fit
    note: Leaves of many records give a smooth range. So does method gam, which is like MaxEnt.
    inputs: {table: records, cv: blocks}
    settings: {column: presence, min_samples_leaf: 20}
  now:
    tool: ml.predict
    note: The cutoff comes from the held-out records, so it is the same for both climates.
    inputs: {model: fit.model, predictors: today}
    settings: {cutoff: tss}
  then:
    tool: ml.predict
    inputs: {model: fit.model, predictors: future}
    settings: {cutoff: tss}
  area_now:
    tool: raster.zonal
    inputs: {stack: now.map, zones: now.support}
  area_then:
    tool: raster.zonal
    inputs: {stack: then.map, zones: then.support}
  figure:
    tool: report.map
    inputs:
      map: {Today: now.map, "4 °C warmer, 20% less rain": then.map}
      points: thinned
    settings:
      title: Climate that suits the brown-throated sloth
      label: Cut at the highest TSS
      points_label: thinned sightings
      panels_across: 2
outputs:
  now.tif: now.map
  future.tif: then.map
  future_suitability.tif: then.probability
  future_reason.tif: then.reason
  ranges.png: figure
  cutoff.csv: now.cutoff
  scores.csv: fit.scores
  roc.png: fit.roc
  area_now.csv: area_now
  area_future.csv: area_then
