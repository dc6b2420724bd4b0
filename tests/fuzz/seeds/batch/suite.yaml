suite: smoke
exclude: '*bert*'
modes: training
measures: [accuracy, coverage]
threads: 2
repeats: 2
