// The tokens, what is held out, and the exact Bayes prediction, as commoncause.process has them.

const DELIMITER = 0;

class Process {
  // Variables are numbered with the shown ones first, and `variables` counts those.
  constructor(described) {
    Object.assign(this, described);
    this.sizes = this.states.map((states) => states.length);
    this.period = this.variables + 1;
    this.vocabulary = 1 + this.symbols.length * this.contexts.length;
    this.firstSymbol = range(this.variables).map((v) => sum(this.sizes.slice(0, v)));
    this.symbolVariable = range(this.variables).flatMap((v) => this.states[v].map(() => v));
    this.known = new Map(); // posteriors
  }

  token(context, variable, value) {
    return 1 + context * this.symbols.length + this.firstSymbol[variable] + value;
  }

  tokensOf(context, variable) {
    return this.states[variable].map((_, value) => this.token(context, variable, value));
  }

  // Of a token other than the delimiter.
  meaning(token) {
    const symbol = (token - 1) % this.symbols.length;
    const context = Math.floor((token - 1) / this.symbols.length);
    const variable = this.symbolVariable[symbol];
    return { context, symbol, variable, value: symbol - this.firstSymbol[variable] };
  }

  name(token) {
    return token === DELIMITER ? "|" : this.symbols[this.meaning(token).symbol];
  }

  fullName(token) {
    return token === DELIMITER ? "delimiter" : `${this.name(token)} c${this.meaning(token).context}`;
  }

  // The record that a position is in; a delimiter belongs to the one that it closes.
  contextAt(tokens, position) {
    return this.meaning(tokens[position - (position % this.period)]).context;
  }

  // What the last record has shown. After a delimiter, nothing.
  seen(tokens) {
    return tokens.slice(tokens.length - (tokens.length % this.period)).map((x) => this.meaning(x));
  }

  // A record of a held-out context has shown exactly the given variables.
  isHeldOut(tokens, position, heldOut) {
    if (position % this.period !== this.given.length - 1) return false;
    const seen = this.seen(tokens.slice(0, position + 1));
    return heldOut.includes(seen[0].context) && seen.every((x) => this.given.includes(x.variable));
  }

  // The rest of such a record, which no query may attend to.
  isHidden(tokens, position, heldOut) {
    const slot = position % this.period;
    if (slot < this.given.length || slot === this.variables) return false;
    return this.isHeldOut(tokens, position - slot + this.given.length - 1, heldOut);
  }

  parents(context) {
    return this.nets[this.contexts[context].net].parents;
  }

  // A context's own tables: its net's, weakened to its p.
  net(context) {
    const { net, p, prior } = this.contexts[context];
    const { parents, tables, elimination } = this.nets[net];
    const weakened = tables.map((index, v) => {
      if (!parents[v].length && prior !== 0.5) return Float64Array.of(prior, 1 - prior);
      const [table, size] = [Float64Array.from(this.tables[index]), this.sizes[v]];
      const strength = parents[v].length ? p[v] : 1;
      for (let row = 0; row < table.length; row += size) {
        const total = sum(table.subarray(row, row + size));
        for (let i = row; i < row + size; i++) {
          table[i] = (2 * strength - 1) * (table[i] / total) + (2 - 2 * strength) / size;
        }
      }
      return table;
    });
    return { parents, tables: weakened, elimination };
  }

  evidence(seen) {
    return this.names.map((_, v) => seen.find((x) => x.variable === v)?.value ?? UNSEEN);
  }

  // Of every variable, the latent ones too, as [variable][state].
  posterior(context, seen) {
    const evidence = this.evidence(seen);
    const key = `${context}:${evidence}`;
    if (!this.known.has(key)) this.known.set(key, posteriors(this.net(context), this.sizes, evidence));
    return this.known.get(key);
  }

  // The distribution of the token that follows a valid sequence, which may be empty.
  bayes(tokens) {
    const next = new Array(this.vocabulary).fill(0);
    const seen = this.seen(tokens);
    if (seen.length === this.variables) {
      next[DELIMITER] = 1;
      return next;
    }
    const contexts = seen.length ? [seen[0].context] : range(this.contexts.length);
    const unseen = range(this.variables).filter((v) => seen.every((x) => x.variable !== v));
    for (const context of contexts) {
      const posterior = this.posterior(context, seen);
      for (const variable of unseen) {
        this.tokensOf(context, variable).forEach((token, value) => {
          next[token] = posterior[variable][value] / unseen.length / contexts.length;
        });
      }
    }
    return next;
  }

  // Why a token to which Bayes gives no chance cannot follow the sequence.
  refusal(tokens, token) {
    if (token === DELIMITER) return "the delimiter follows only the last of the variables";
    const [seen, { context, variable }] = [this.seen(tokens), this.meaning(token)];
    if (seen.length && seen[0].context !== context) return `the tokens before it are of c${seen[0].context}`;
    if (seen.some((x) => x.variable === variable)) return `${this.names[variable]} has been shown already`;
    const after = seen.map((x) => this.symbols[x.symbol]).join(", ");
    return `the tables give it no chance${after && ` after ${after}`}`;
  }

  // The sequence, continued at random to the end of a record.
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

  // A whole record, then the given variables of a context: each in its last, or first, possible state.
  example(context) {
    const record = (c, variables, pick) =>
      variables.reduce((tokens, v) => {
        const chances = this.posterior(c, this.seen(tokens))[v];
        return [...tokens, this.tokensOf(c, v).filter((_, value) => chances[value] > 0).at(pick)];
      }, []);
    const other = (context + 1) % this.contexts.length;
    return [...record(other, range(this.variables), -1), DELIMITER, ...record(context, this.given, 0)];
  }
}
