// The attention maps and the planes. Text always goes in as text, never as markup.

function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "line", "circle", "text", "path"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const fixed = (x, digits = 2) => x.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const figure = (caption, picture) => element("figure", {}, element("figcaption", {}, caption), picture);

function attentionPlot(title, pattern, names, hidden, mark) {
  const [side, count] = [480, pattern.length];
  const margin = count <= 20 ? 52 : 0; // longer sequences have no room for names
  const cell = (side - margin) / count;
  const row = pattern[mark];
  const top = row.indexOf(Math.max(...row));
  const canvas = element("canvas", {
    width: side,
    height: side,
    role: "img",
    "aria-label": `${title}: the marked token attends most to token ${top + 1}, ${names[top]}, with weight ${fixed(row[top])}`,
    "data-row": JSON.stringify(row),
  });
  const pen = canvas.getContext("2d");
  const pixels = new ImageData(count, count); // one for each (query, key), enlarged below
  pattern.forEach((weights, query) =>
    weights.forEach((weight, key) => {
      const colour = hidden[key] ? [251, 223, 208, 255] : [0, 74, 128, 10 + 245 * weight];
      pixels.data.set(colour, 4 * (query * count + key));
    }),
  );
  const small = element("canvas", { width: count, height: count });
  small.getContext("2d").putImageData(pixels, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(small, margin, 0, side - margin, side - margin);
  pen.lineWidth = 2;
  pen.strokeRect(margin + 1, mark * cell + 1, (mark + 1) * cell - 2, Math.max(cell - 2, 1));
  if (margin) {
    Object.assign(pen, { font: "20px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    names.forEach((name, index) => {
      pen.fillStyle = hidden[index] ? "#b34d00" : "#444";
      pen.resetTransform();
      pen.fillText(name, margin - 4, (index + 0.5) * cell);
      pen.rotate(-Math.PI / 2);
      pen.fillText(name, margin - side - 4, margin + (index + 0.5) * cell);
    });
  }
  return figure(title, canvas);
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
