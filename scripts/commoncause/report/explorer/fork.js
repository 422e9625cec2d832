// What only the paper's fork has: the node's planes, the unit belief, and log-odds in lambda.

class Fork {
  // `kept` is a checkpoint, with its landmarks. `weak` marks the contexts whose lambda is too small to divide by.
  constructor(process, width, kept, weak) {
    Object.assign(this, { process, width, weak, node: kept.node });
    for (const name of ["unit_belief", "origin", "basis", "place"]) this[name] = floats(kept[name]);
  }

  steering(context, beliefs) {
    return { node: this.node, add: part(this.unit_belief, context, this.width).map((x) => beliefs * x) };
  }

  // The parent's, beyond the prior, in units of the children's mean lambda.
  odds(context, logits, bayes) {
    const [plus, minus] = this.process.tokensOf(context, 0);
    if (!bayes[plus]) return "–";
    if (this.weak[context]) return "not estimated: λ is too small to divide by";
    const { p, prior } = this.process.contexts[context];
    const logit = (x) => Math.log(x / (1 - x));
    const lambda = sum(p.slice(1).map(logit)) / (p.length - 1);
    const units = (odds) => fixed((odds - logit(prior)) / lambda);
    return `model ${units(logits[plus] - logits[minus])}, Bayes ${units(Math.log(bayes[plus] / bayes[minus]))}`;
  }

  // The four coordinates are r1, r2, v and p. Tokens after the second share the second's origin.
  planes(context, slot, result) {
    const { process, width } = this;
    const origin = part(this.origin, 2 * context + (slot > 0), width);
    const locate = (h) => affine(plus(h, origin, -1), part(this.basis, context, 4 * width), [0, 0, 0, 0]);
    return [["Variable plane", "r1", "r2"], ["Value plane", "v", "p"]].map(([title, ...axes], plane) => {
      const within = (coordinates) => [...part(coordinates, plane, 2)];
      const landmarks = process.symbols.map((name, symbol) => ({
        name,
        point: within(part(this.place, context * process.symbols.length + symbol, 4)),
      }));
      const points = [result.node, result.unsteered].map((h) => (slot < process.variables ? within(locate(h)) : null));
      return planePlot(`${title} of c${context}`, axes, landmarks, ...points);
    });
  }
}

// Points are [x, y]. `landmarks` are {name, point}; `before` is the token's place without steering.
function planePlot(title, axes, landmarks, point, before) {
  const size = (points) => Math.max(...points.flat().map(Math.abs));
  // The scale holds still while a slider moves, unless the token would leave the picture.
  const reach = Math.max(1.5 * size(landmarks.map((x) => x.point)), point ? 1.1 * size([point, before]) : 0);
  const at = ([x, y]) => [(100 * x) / reach, (-100 * y) / reach];
  const line = ([x1, y1], [x2, y2], stroke) => element("line", { x1, y1, x2, y2, stroke });
  const text = (x, y, words, anchor) =>
    element("text", { x, y, fill: "#555", "font-size": 10, "text-anchor": anchor }, words);
  const where = point ? `${axes[0]} = ${fixed(point[0])}, ${axes[1]} = ${fixed(point[1])}` : "a delimiter has no place";
  const svg = element(
    "svg",
    { viewBox: "-100 -100 200 200", role: "img", "aria-label": `${title}: ${where}`, "data-point": JSON.stringify(point) },
    line([-100, 0], [100, 0], "#d8d8d8"),
    line([0, -100], [0, 100], "#d8d8d8"),
    text(97, -4, axes[0], "end"),
    text(4, -89, axes[1], "start"),
    text(-96, 95, where, "start"),
  );
  const labels = []; // tokens that nearly coincide share one label
  for (const { name, point: place } of landmarks) {
    const [x, y] = at(place);
    svg.append(element("circle", { cx: x, cy: y, r: 2.5, fill: "#777" }));
    const near = labels.find((label) => Math.abs(label.x - x) < 24 && Math.abs(label.y - y) < 11);
    if (near) Object.assign(near, { y: Math.min(near.y, y), names: [...near.names, name] });
    else labels.push({ x, y, names: [name] });
  }
  svg.append(...labels.map(({ x, y, names }) => text(x, y - 7, names.join(" "), "middle")));
  if (point) {
    const [x, y] = at(point);
    const diamond = element("path", { d: `M${x} ${y - 6}l6 6l-6 6l-6 -6z`, fill: "#0072b2", stroke: "#fff" });
    svg.append(line(at(before), [x, y], "#0072b2"), diamond);
  }
  return figure(title, svg);
}
