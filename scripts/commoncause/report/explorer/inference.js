// Exact inference. Variables are summed out one at a time, and one pass back gives every posterior.

const UNSEEN = -1;

// Each variable's posterior, as [variable][state]. The evidence must be possible.
// A table is flat, as [each parent's state, own state].
function posteriors({ parents, tables, elimination }, sizes, evidence) {
  // A factor's value for some states is at `start` plus each axis's state times its stride.
  function factor(all, values) {
    const strides = new Map();
    let [stride, start] = [1, 0];
    for (const v of [...all].reverse()) {
      if (evidence[v] === UNSEEN) strides.set(v, stride);
      else start += evidence[v] * stride;
      stride *= sizes[v];
    }
    return { strides, start, values: values ?? new Float64Array(stride) };
  }

  // For each joint state of the axes, its place in the factor.
  function places(axes, { strides, start }) {
    let found = Int32Array.of(start);
    for (const v of axes) {
      const [size, stride, longer] = [sizes[v], strides.get(v) ?? 0, new Int32Array(found.length * sizes[v])];
      for (let i = 0, n = 0; i < found.length; i++) {
        for (let state = 0; state < size; state++) longer[n++] = found[i] + state * stride;
      }
      found = longer;
    }
    return found;
  }

  function multiply({ axes, values }, by) {
    const at = places(axes, by);
    for (let i = 0; i < at.length; i++) values[i] *= by.values[at[i]];
  }

  function summed({ axes, values }, kept) {
    const total = factor(kept);
    const at = places(axes, total);
    for (let i = 0; i < at.length; i++) total.values[at[i]] += values[i];
    return total;
  }

  const steps = [];
  let left = tables.map((table, v) => factor([...parents[v], v], table));
  for (const variable of elimination.filter((v) => evidence[v] === UNSEEN)) {
    const having = left.filter((x) => x.strides.has(variable));
    const axes = [...new Set(having.flatMap((x) => [...x.strides.keys()]))];
    const step = { variable, having, axes, values: factor(axes).values.fill(1) };
    for (const each of having) multiply(step, each);
    step.rest = axes.filter((v) => v !== variable);
    step.message = summed(step, step.rest);
    left = [...left.filter((x) => !having.includes(x)), step.message];
    steps.push(step);
  }

  const found = sizes.map((size, v) => range(size).map((state) => Number(state === evidence[v])));
  for (const step of steps.reverse()) {
    // The step that took this one's message has its posterior by now. With none, the message is a number.
    const taker = steps.find((x) => x.having.includes(step.message));
    const ratio = taker ? summed(taker, step.rest) : factor([], [1]);
    step.message.values.forEach((sent, i) => (ratio.values[i] = sent && ratio.values[i] / sent));
    multiply(step, ratio);
    found[step.variable] = [...summed(step, [step.variable]).values];
  }
  return found;
}
