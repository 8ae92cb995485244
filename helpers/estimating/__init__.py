"""`estimate`: what a launch would cost on a named card, with no GPU. See docs/estimates.md."""
