"""The empty scene: normalising, the samples, exposure and noise."""
