"""Questions that fit further models: comparisons, the bootstrap and alternative methods."""
