// One head's attention map. Its colours are those of the scale in section.css.

// A sequence of over `mostNamed` tokens has no room for names.
function attentionPlot(title, pattern, names, hidden, mark, mostNamed) {
  const [side, count] = [480, pattern.length];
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
  const font = `${Math.min(400 / mostNamed + 2, Math.floor(400 / count))}px system-ui, sans-serif`;
  Object.assign(pen, { font, textAlign: "right", textBaseline: "middle" });
  const labels = count <= mostNamed ? names.map((name) => shortened(name, 18)) : [];
  const margin = Math.min(side / 3, Math.max(0, ...labels.map((label) => pen.measureText(label).width + 8)));
  const cell = (side - margin) / count;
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
  labels.forEach((label, index) => {
    pen.fillStyle = hidden[index] ? "#b34d00" : "#444";
    pen.resetTransform();
    pen.fillText(label, margin - 4, (index + 0.5) * cell, margin - 6);
    pen.rotate(-Math.PI / 2);
    pen.fillText(label, margin - side - 4, margin + (index + 0.5) * cell, margin - 6);
  });
  return figure(title, canvas);
}
