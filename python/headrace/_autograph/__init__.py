"""Makes Python's own control flow work on tensors.

`conversion` is the way in. A function's syntax tree goes through `jumps`, which replaces return, break and continue
by flags; `liveness`, which finds the variables that each statement must hand on; and `rewriter`, which turns the
statements into calls to `runtime`. That runs them as Python would, unless it meets a tensor.
"""
