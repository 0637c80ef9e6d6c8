"""The kernels, built for processors with AVX2."""

include "kernels.pxi"
