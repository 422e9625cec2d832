# The ceiling for the held-out rows: the quick study, beside its recipe with nothing held out.

study: ceiling

sweep:
  held_out:
    one context: all
    nothing: [[]]
