"""From a design to the parameters that maximise the Gaussian likelihood, with their sampling errors."""
