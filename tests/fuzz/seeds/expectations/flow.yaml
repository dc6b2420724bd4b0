[{match: &m {model: a}, instructions: 7, margin: 0.1}, {match: *m, graph_breaks: 1},]
