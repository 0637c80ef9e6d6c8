"""The kernels, built for processors with AVX-512."""

include "kernels.pxi"
