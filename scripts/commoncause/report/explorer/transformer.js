// The forward pass of commoncause.model, in double precision on the same float32 weights.

function floats(base64) {
  const view = new DataView(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);
  return Float64Array.from(range(view.byteLength / 4), (index) => view.getFloat32(4 * index, true));
}

// The index-th of the equal parts of a flat array.
const part = (flat, index, size) => flat.subarray(index * size, (index + 1) * size);
const plus = (x, y, times = 1) => x.map((value, i) => value + times * y[i]);

function dot(x, y) {
  let total = 0;
  for (let i = 0; i < x.length; i++) total += x[i] * y[i];
  return total;
}

// x W + b, with W flat as [input, output].
function affine(x, W, b) {
  const y = Float64Array.from(b);
  for (let i = 0; i < x.length; i++) {
    for (let j = 0; j < y.length; j++) y[j] += x[i] * W[i * y.length + j];
  }
  return y;
}

function softmax(scores) {
  const top = Math.max(...scores);
  const raised = scores.map((score) => Math.exp(score - top));
  const total = sum(raised);
  return raised.map((value) => value / total);
}

// KL(p ‖ softmax(logits)), in nats.
function divergence(p, logits) {
  const top = Math.max(...logits);
  const normaliser = top + Math.log(sum(logits.map((x) => Math.exp(x - top))));
  return sum(p.map((each, token) => (each > 0 ? each * (Math.log(each) - logits[token] + normaliser) : 0)));
}

// x Φ(x). JavaScript has no erf, so Φ is Marsaglia's series, which is exact to rounding.
function gelu(x) {
  if (!(Math.abs(x) < 8)) return Math.max(x, 0);
  let total = x;
  for (let n = 3, term = x; Math.abs(term) > 1e-17 * Math.abs(total); n += 2) total += term *= (x * x) / n;
  return x * (0.5 + (total * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI));
}

class Transformer {
  constructor(architecture, shapes, flat) {
    Object.assign(this, architecture);
    this.weights = {};
    let start = 0;
    for (const [key, shape] of Object.entries(shapes)) {
      const size = shape.reduce((product, length) => product * length);
      this.weights[key] = flat.subarray(start, (start += size));
    }
  }

  // The last token's logits, node and sigma, and every pattern as [layer][head][query][key].
  // `add` (at layer `node`) and `sigma` act at the last token alone. With no final norm, sigma is null.
  run(tokens, hidden, { node = null, add = null, sigma = null }) {
    const last = tokens.length - 1;
    const result = { patterns: [] };
    let stream = tokens.map((token, position) => this.embed(token, position));
    for (const layer of range(this.layers)) {
      const block = `blocks.${layer}`;
      const normed = stream.map((h) => this.norm(h, `${block}.ln1`).out);
      const { out, patterns } = this.attend(normed, hidden, `${block}.attn`);
      result.patterns.push(patterns);
      stream = stream.map((h, position) => plus(h, out[position]));
      if (layer === node) {
        result.unsteered = stream[last];
        if (add) stream[last] = plus(stream[last], add);
        result.node = stream[last];
      }
      stream = stream.map((h) => plus(h, this.mlp(this.norm(h, `${block}.ln2`).out, `${block}.mlp`)));
    }
    const final = this.final_norm === "none"
      ? { sigma: null, out: stream[last] }
      : this.norm(stream[last], "ln_final", sigma, this.final_norm === "layer");
    result.sigma = final.sigma;
    result.logits = affine(final.out, this.weights["unembed.W_U"], this.weights["unembed.b_U"]);
    return result;
  }

  embed(token, position) {
    const e = part(this.weights["embed.W_E"], token, this.width);
    if (this.positions === "learned") return plus(e, part(this.weights["pos_embed.W_pos"], position, this.width));
    if (this.positions !== "sinusoidal") return e;
    return e.map((value, feature) => {
      const angle = position / 10000 ** ((feature - (feature % 2)) / this.width);
      return value + (feature % 2 ? Math.cos(angle) : Math.sin(angle));
    });
  }

  // LayerNorm, or else RMSNorm, which has no centring and no bias.
  norm(h, name, override = null, layerNorm = true) {
    const mean = layerNorm ? sum(h) / h.length : 0;
    const centred = h.map((value) => value - mean);
    const sigma = Math.sqrt(dot(centred, centred) / h.length + this.epsilon);
    const [w, b] = [this.weights[`${name}.w`], this.weights[`${name}.b`]];
    return { sigma, out: centred.map((value, i) => (value / (override ?? sigma)) * w[i] + (layerNorm ? b[i] : 0)) };
  }

  attend(stream, hidden, name) {
    const [size, positions] = [this.width / this.heads, range(stream.length)];
    const out = stream.map(() => this.weights[`${name}.b_O`]);
    const patterns = range(this.heads).map((head) => {
      const matrix = (letter) => part(this.weights[`${name}.W_${letter}`], head, this.width * size);
      const [q, k, v] = [..."QKV"].map((letter) =>
        stream.map((x) => affine(x, matrix(letter), part(this.weights[`${name}.b_${letter}`], head, size))),
      );
      return q.map((query, position) => {
        const alibi = (key) => this.slopes[head] * (key - position); // other models' slopes are 0
        const score = (key) => (hidden[key] ? -Infinity : dot(query, k[key]) / Math.sqrt(size) + alibi(key));
        const row = softmax(positions.slice(0, position + 1).map(score));
        const z = new Float64Array(size);
        for (let key = 0; key <= position; key++) {
          for (let i = 0; i < size; i++) z[i] += row[key] * v[key][i];
        }
        out[position] = affine(z, matrix("O"), out[position]);
        return row;
      });
    });
    return { out, patterns };
  }

  mlp(x, name) {
    const w = (key) => this.weights[`${name}.${key}`];
    return affine(affine(x, w("W_in"), w("b_in")).map(gelu), w("W_out"), w("b_out"));
  }
}
