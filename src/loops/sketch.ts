/** A step reduced to keyed fingerprints: plain JSON of a bounded size, with no content. */
export type Sketch = readonly (string | number)[];
