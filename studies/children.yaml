# Does the gain keep counting to three and four children? The quick recipe.
# Only the largest count is ever held out: in one context, or in all, so that it is never seen.

study: children
checkpoint: blind

sweep:
  process.children: [2, 3, 4]
  held_out:
    one context: all
    every context: [[0, 1, 2]]
