format: 1
note: Uses each kind of stored file, and each part of the graph format.
inputs:
  plots: {table: plots.csv, x: x, y: y, crs: "EPSG:32618"}
  drivers: {stack: drivers.tif}
  rain: {map: drivers.tif, band: rain}
  forest: {model: forest.model}
  calibrated: {model: calibrated.model}
  rule: {rule: rule.json}
nodes:
  values:
    tool: ml.predict
    inputs: {model: forest, table: plots}
    settings: {interval: 0.8}
  classes:
    tool: ml.predict
    inputs: {model: calibrated, table: plots}
  area:
    tool: ml.area
    inputs: {model: calibrated, predictors: drivers}
  judged:
    tool: ml.aoa
    inputs: {rule: rule, table: plots}
  errors:
    tool: ml.error_profile
    inputs: {model: forest}
  wetter:
    tool: raster.calc
    note: A scenario.
    inputs: {layers: {now: rain}}
    settings: {expression: now + 0.5}
outputs:
  values.csv: values.table
  classes.csv: classes.table
  area.csv: area
  judged.csv: judged.table
  errors.csv: errors.by_state
  wetter.tif: {from: wetter, dtype: float64}
layout: {values: [300, 0]}
