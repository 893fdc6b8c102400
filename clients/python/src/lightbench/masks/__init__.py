"""A design's etch masks as a GDSII file. Run it as `python -m lightbench.masks`."""
