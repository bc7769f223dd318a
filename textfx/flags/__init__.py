"""The supervised Indian Buffet Process."""
