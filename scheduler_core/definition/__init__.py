"""The fluent builder, and the frozen Task that it compiles to."""
