// The explorer's state, and the page drawn from it.

const $ = (name) => document.getElementById(`x-${name}`);
const data = JSON.parse($("data").textContent);
const process = new Process(data.process);
const width = data.architecture.width;

let model; // the chosen checkpoint, with its landmarks
let tokens = [];
let mark = -1; // the position that is shown and steered
const earlier = []; // for Undo

function loadModel() {
  const { heldOut, checkpoints } = data.models[$("model").value];
  const kept = checkpoints[$("checkpoint").value];
  for (const option of $("checkpoint").options) {
    const name = option.value;
    option.textContent = name === "step0" ? "untrained" : `${name} (step ${checkpoints[name].step})`;
  }
  const network = new Transformer(data.architecture, data.shapes, floats(kept.weights));
  model = { heldOut, network, node: kept.node };
  for (const name of ["unit_belief", "origin", "basis", "place"]) model[name] = floats(kept[name]);
  // The slider for sigma is logarithmic about this, since models differ widely in scale.
  model.usualSigma = network.run([process.token(0, 1, 0)], [false], {}).sigma;
  $("override").checked = false;
}

function setSequence(next) {
  earlier.push([tokens, mark]);
  [tokens, mark] = [next, next.length - 1];
  show();
}

// The sequence if this token is clicked, or null if the process cannot give it here.
function withToken(token) {
  const before = tokens.slice(0, mark + 1);
  if (token !== DELIMITER && before.length % process.period === process.variables) before.push(DELIMITER);
  return before.length < data.maxTokens && process.bayes(before)[token] > 0 ? [...before, token] : null;
}

// One ordinary triplet, then all the children of a held-out context, agreeing.
function example() {
  const context = model.heldOut[0] ?? 0;
  const all = (c, value) => range(process.variables).map((variable) => process.token(c, variable, value));
  return [...all((context + 1) % process.labels.length, 1), DELIMITER, ...all(context, 0).slice(1)];
}

function show() {
  const hidden = tokens.map((_, position) => process.isHidden(tokens, position, model.heldOut));
  const prefix = tokens.slice(0, mark + 1);
  const context = mark < 0 ? 0 : process.contextAt(tokens, mark);
  const beliefs = $("beliefs").valueAsNumber;
  const sigma = $("override").checked ? model.usualSigma * 2 ** $("scale").valueAsNumber : null;
  const add = part(model.unit_belief, context, width).map((x) => beliefs * x);
  const result = mark < 0 ? null : model.network.run(prefix, hidden, { node: model.node, add, sigma });
  const bayes = process.bayes(prefix);

  showSequence(hidden);
  showNext(result, bayes);
  showReadings(result, bayes, context, sigma);
  showPlots(result, prefix, hidden, context);
  $("edited").textContent = beliefs || sigma ? ", edited" : "";
  $("beliefs-value").textContent = (beliefs > 0 ? "+" : "") + fixed(beliefs);
  $("undo").setAttribute("aria-disabled", !earlier.length);
  $("random").setAttribute("aria-disabled", prefix.length >= data.maxTokens);
}

function showSequence(hidden) {
  const focused = $("sequence").contains(document.activeElement);
  const heldOut = tokens.map((_, position) => process.isHeldOut(tokens, position, model.heldOut));
  const chips = tokens.map((token, position) => {
    const context = token === DELIMITER ? "" : `c${process.meaning(token).context}`;
    const note = hidden[position] ? ", hidden" : heldOut[position] ? ", held-out position" : "";
    const attributes = {
      type: "button",
      class: hidden[position] ? "x-hidden" : heldOut[position] ? "x-held-out" : "",
      tabindex: position === mark ? 0 : -1,
      "aria-current": position === mark,
      "aria-label": token === DELIMITER ? "delimiter" : `${process.name(token)} ${context}${note}`,
      "data-token": token,
    };
    const chip = element("button", attributes, process.name(token), element("small", {}, context));
    chip.onclick = () => moveMark(position);
    return chip;
  });
  $("sequence").replaceChildren(...chips);
  if (focused) chips[mark].focus();

  $("status").className = heldOut[mark] ? "x-held-out" : "";
  const status = statusOf(hidden[mark], heldOut[mark]);
  if ($("status").textContent !== status) $("status").textContent = status; // or it is read out again
}

function statusOf(hidden, heldOut) {
  if (mark < 0) return "The sequence is empty. Click a token below.";
  if (heldOut) return "Held-out position: training never asked this model for the parent here.";
  if (hidden) return "A held-out parent: it was never a target, and no query may attend to it.";
  if (mark + 1 >= data.maxTokens) return `The sequence is full, at ${data.maxTokens} tokens.`;
  if (mark % process.period === process.variables - 1) {
    return "The delimiter comes next. It carries no loss, so the model was never trained to predict it.";
  }
  return "A supervised position: training asked for the next token here.";
}

function moveMark(position) {
  mark = Math.max(0, Math.min(position, tokens.length - 1));
  show();
}

function showNext(result, bayes) {
  const predicted = result && softmax(result.logits);
  buttons.forEach((button, token) => {
    const shares = [predicted?.[token], bayes[token]];
    const words = shares.map((share) => (share === undefined ? "–" : fixed(share, 3)));
    button.querySelectorAll(".x-bar").forEach((bar, index) => {
      bar.style.setProperty("--share", `${100 * (shares[index] ?? 0)}%`);
      bar.textContent = words[index];
    });
    const name = token === DELIMITER ? "delimiter" : `${process.name(token)} c${process.meaning(token).context}`;
    button.setAttribute("aria-label", `${name}: model ${words[0]}, Bayes ${words[1]}`);
    button.setAttribute("aria-disabled", !withToken(token));
    Object.assign(button.dataset, { logit: result?.logits[token] ?? "", bayes: bayes[token] });
  });
  headings.forEach((heading, context) => {
    const heldOut = model.heldOut.includes(context);
    heading.textContent = `c${context}: p = ${process.labels[context]}${heldOut ? ", held out" : ""}`;
    heading.classList.toggle("x-held-out", heldOut);
  });
}

function showReadings(result, bayes, context, sigma) {
  for (const name of ["odds", "kl", "sigma", "scale-value"]) $(name).textContent = "–";
  if (!result) return;
  const { logits } = result;
  const parent = process.token(context, 0, 0);
  if (tokens[mark] !== DELIMITER && bayes[parent] > 0) {
    // Beyond the prior, in units of the children's mean lambda.
    const logit = (p) => Math.log(p / (1 - p));
    const lambda = sum(process.p[context].map(logit)) / process.p[context].length;
    const units = (odds) => fixed((odds - logit(process.prior[context])) / lambda);
    const exact = Math.log(bayes[parent] / bayes[parent + 1]);
    $("odds").textContent = `model ${units(logits[parent] - logits[parent + 1])}, Bayes ${units(exact)}`;
  }
  const top = Math.max(...logits);
  const normaliser = top + Math.log(sum(logits.map((x) => Math.exp(x - top))));
  const kl = sum(bayes.map((p, token) => (p > 0 ? p * (Math.log(p) - logits[token] + normaliser) : 0)));
  $("kl").textContent = `${fixed(kl, 4)} nats`;
  if (result.sigma === null) return;
  $("sigma").textContent = fixed(result.sigma, 3) + (sigma === null ? "" : ` → ${fixed(sigma, 3)}`);
  if (sigma === null) $("scale").value = Math.log2(result.sigma / model.usualSigma);
  $("scale").dataset.sigma = sigma ?? result.sigma;
  $("scale-value").textContent = fixed(sigma ?? result.sigma, 3);
  $("scale").setAttribute("aria-valuetext", $("scale-value").textContent);
}

function showPlots(result, prefix, hidden, context) {
  const names = prefix.map((token) => process.name(token));
  const maps = (result?.patterns ?? []).flatMap((heads, layer) =>
    heads.map((pattern, head) => {
      const title = `Layer ${layer + 1}${heads.length > 1 ? `, head ${head + 1}` : ""}`;
      return attentionPlot(title + (layer === model.node ? " (sparse)" : ""), pattern, names, hidden, mark);
    }),
  );
  $("attention").replaceChildren(...maps);

  // The four coordinates are r1, r2, v and p. Tokens after the second share the second's origin.
  const origin = part(model.origin, 2 * context + (mark % process.period > 0), width);
  const locate = (h) => affine(plus(h, origin, -1), part(model.basis, context, 4 * width), [0, 0, 0, 0]);
  const placed = result && tokens[mark] !== DELIMITER;
  const planes = [["Variable plane", "r1", "r2"], ["Value plane", "v", "p"]].map(([title, ...axes], plane) => {
    const within = (coordinates) => [...part(coordinates, plane, 2)];
    const landmarks = process.symbols.map((_, symbol) => ({
      name: process.name(1 + symbol),
      point: within(part(model.place, context * process.symbols.length + symbol, 4)),
    }));
    const points = [result?.node, result?.unsteered].map((h) => (placed ? within(locate(h)) : null));
    return planePlot(`${title} of c${context}`, axes, landmarks, ...points);
  });
  $("planes").replaceChildren(...(result ? planes : []));
}

const buttons = range(process.vocabulary).map((token) => {
  const bars = ["x-model", "x-bayes"].map((who) => element("span", { class: `x-bar ${who}` }));
  const button = element("button", { type: "button", "data-token": token }, process.name(token), ...bars);
  button.onclick = () => withToken(token) && setSequence(withToken(token));
  return button;
});
const headings = process.labels.map(() => element("div", { class: "x-context" }));
const row = (first, count) => element("div", { class: "x-tokens" }, ...buttons.slice(first, first + count));
$("next").append(
  ...headings.flatMap((heading, context) => [heading, row(process.token(context, 0, 0), process.symbols.length)]),
  element("div", { class: "x-context" }, "delimiter"),
  row(DELIMITER, 1),
);

data.models.forEach(({ heldOut, seed }, index) => {
  const held = heldOut.map((context) => `c${context}`).join(", ") || "nothing";
  $("model").add(new Option(`${held} held out, seed ${seed}`, index));
});
for (const name of Object.keys(data.models[0].checkpoints)) $("checkpoint").add(new Option(name, name));
$("checkpoint").value = data.checkpoint;

$("model").onchange = $("checkpoint").onchange = () => {
  loadModel();
  show();
};
$("beliefs").oninput = $("override").onchange = show;
$("scale").oninput = () => {
  $("override").checked = true;
  show();
};
$("reset").onclick = () => {
  [$("beliefs").value, $("override").checked] = [0, false];
  show();
};
$("random").onclick = () => mark + 1 < data.maxTokens && setSequence(process.continued(tokens.slice(0, mark + 1)));
$("example").onclick = () => setSequence(example());
$("clear").onclick = () => setSequence([]);
$("undo").onclick = () => {
  if (earlier.length) [tokens, mark] = earlier.pop();
  show();
};
$("sequence").onkeydown = (event) => {
  const to = { ArrowLeft: mark - 1, ArrowRight: mark + 1, Home: 0, End: tokens.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  moveMark(to);
};

loadModel();
tokens = example();
moveMark(tokens.length - 1);
$("app").hidden = false;
