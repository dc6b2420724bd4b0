- match: {backend: inductor}
  skip: true
- {min_cosine: 0.99, multiplier: 4, dynamo: {a: {b: 1}}}
