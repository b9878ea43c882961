"""Records, causes, the verdict and the TFJob vocabulary. No I/O."""
