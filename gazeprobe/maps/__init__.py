"""Class activation maps, and the batched model pass that makes them."""
