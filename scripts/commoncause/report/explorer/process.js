// The tokens, what is held out, and the exact Bayes prediction, as commoncause.process has them.

const DELIMITER = 0;
const range = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);

class Process {
  constructor({ labels, symbols, p, prior }) {
    Object.assign(this, { labels, symbols, p, prior });
    this.variables = symbols.length / 2;
    this.period = this.variables + 1;
    this.vocabulary = 1 + symbols.length * labels.length;
  }

  token(context, variable, value) {
    return 1 + 2 * (context * this.variables + variable) + value;
  }

  // Of a token other than the delimiter. Variable 0 is the parent, and value 0 is +.
  meaning(token) {
    const symbol = (token - 1) % this.symbols.length;
    const context = Math.floor((token - 1) / this.symbols.length);
    return { context, symbol, variable: symbol >> 1, value: symbol & 1 };
  }

  name(token) {
    return token === DELIMITER ? "|" : this.symbols[this.meaning(token).symbol].replace("-", "−");
  }

  // The triplet that a position is in; a delimiter belongs to the one that it closes.
  contextAt(tokens, position) {
    return this.meaning(tokens[position - (position % this.period)]).context;
  }

  // A held-out parent, which no query may attend to.
  isHidden(tokens, position, heldOut) {
    if (position % this.period !== this.variables - 1) return false;
    const { context, variable } = this.meaning(tokens[position]);
    return variable === 0 && heldOut.includes(context);
  }

  // All the children of a held-out context have been seen, so the hidden parent comes next.
  isHeldOut(tokens, position, heldOut) {
    const slot = position % this.period;
    if (slot !== this.variables - 2 || !heldOut.includes(this.contextAt(tokens, position))) return false;
    return tokens.slice(position - slot, position + 1).every((token) => this.meaning(token).variable > 0);
  }

  // The distribution of the token that follows a valid sequence, which may be empty.
  bayes(tokens) {
    const next = new Array(this.vocabulary).fill(0);
    const seen = tokens.slice(tokens.length - (tokens.length % this.period)).map((x) => this.meaning(x));
    if (seen.length === this.variables) {
      next[DELIMITER] = 1;
      return next;
    }
    const contexts = seen.length ? [seen[0].context] : range(this.labels.length);
    const unseen = range(this.variables).filter((v) => seen.every((x) => x.variable !== v));
    for (const context of contexts) {
      const copies = [1, ...this.p[context]]; // each variable's chance of equalling the parent
      const chance = (variable, value, parent) => (value === parent ? copies[variable] : 1 - copies[variable]);
      const weights = [this.prior[context], 1 - this.prior[context]].map((prior, parent) =>
        seen.reduce((product, x) => product * chance(x.variable, x.value, parent), prior),
      );
      for (const variable of unseen) {
        for (const value of [0, 1]) {
          const posterior = sum(weights.map((w, parent) => w * chance(variable, value, parent))) / sum(weights);
          next[this.token(context, variable, value)] = posterior / unseen.length / contexts.length;
        }
      }
    }
    return next;
  }

  // The sequence, continued at random to the end of a triplet.
  continued(tokens) {
    const longer = [...tokens];
    do {
      const next = this.bayes(longer);
      let left = Math.random();
      const drawn = next.findIndex((p) => (left -= p) < 0);
      longer.push(drawn < 0 ? next.findIndex((p) => p > 0) : drawn); // rounding can leave a sliver
    } while (longer.length % this.period);
    return longer;
  }
}
