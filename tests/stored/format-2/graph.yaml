format: 1
note: Uses each part that format 2 of the model file added. The graph and the rule still have format 1.
inputs:
  plots: {table: plots.csv, x: x, y: y, crs: "EPSG:32618"}
  forest: {model: forest.model}
  log: {model: log.model}
  counts: {model: counts.model}
  balanced: {model: balanced.model}
  booster: {model: booster.model}
  rule: {rule: rule.json}
nodes:
  quantiles:
    tool: ml.predict
    inputs: {model: forest, table: plots}
    settings: {quantiles: [0.1, 0.9], exceeds: 4}
  coverage: {tool: ml.score, inputs: {model: forest}}
  means: {tool: ml.predict, inputs: {model: log, table: plots}}
  stems: {tool: ml.predict, inputs: {model: counts, table: plots}}
  folds: {tool: ml.score, inputs: {model: counts}}
  classes:
    tool: ml.predict
    inputs: {model: balanced, table: plots}
    settings: {cutoff: tss}
  boosted: {tool: ml.predict, inputs: {model: booster, table: plots}}
  judged: {tool: ml.aoa, inputs: {rule: rule, table: plots}}
outputs:
  quantiles.csv: quantiles.table
  coverage.csv: coverage.coverage
  means.csv: means.table
  stems.csv: stems.table
  folds.csv: folds.scores
  classes.csv: classes.table
  boosted.csv: boosted.table
  judged.csv: judged.table
