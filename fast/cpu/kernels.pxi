# The kernels of the CPU backend, a file per stage. `baseline.pyx`, `avx2.pyx` and `avx512.pyx` each
# include this file and are compiled for their own instruction set.
#
# Every `inline` function is always inlined (see `setup.py`), so one that is called with a constant
# is a template: the compiler makes a loop for that constant alone.

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport parallel, threadid
from libc.math cimport INFINITY, NAN, ceil, floor, isnan, nextafterf
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memmove, memset
from openmp cimport omp_get_wtime
from posix.unistd cimport usleep

import numpy as np

from bonsai.fast import shared
from bonsai.fast.peers import ALONE
from bonsai.reference import goss, sampling

ctypedef fused real:
    float
    double

include "headers.pxi"
include "memory.pxi"
include "crew.pxi"
include "summation.pxi"
include "links.pxi"
include "scores.pxi"
include "objectives.pxi"
include "sampling.pxi"
include "goss.pxi"
include "partition.pxi"
include "binning.pxi"
include "bud.pxi"
include "offers.pxi"
include "split.pxi"
include "tallies.pxi"
include "wide.pxi"
include "judge.pxi"
include "ranking.pxi"
include "hull.pxi"
include "categories.pxi"
include "splitter.pxi"
include "tiles.pxi"
include "histogram.pxi"
include "screen.pxi"
include "drawn.pxi"
include "scanner.pxi"
include "binned.pxi"
include "exact.pxi"
include "entries.pxi"
include "ledger.pxi"
include "sparse.pxi"
include "renewal.pxi"
include "leaves.pxi"
include "waiting.pxi"
include "grow.pxi"
include "predict.pxi"
include "planes.pxi"
include "answers.pxi"
include "recipes.pxi"
include "sieve.pxi"
include "shortcut.pxi"
include "model_file.pxi"
include "contributions.pxi"
include "lambdarank.pxi"
include "dart.pxi"
