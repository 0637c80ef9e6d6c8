"""What the processor and the OpenMP runtime allow. This module runs on any processor."""

from openmp cimport omp_get_max_threads

cdef extern from "<omp.h>" nogil:
    enum: omp_pause_hard
    int omp_pause_resource_all(int kind)

cdef extern from *:
    """
    #ifdef __x86_64__
    #define SUPPORTS(feature) __builtin_cpu_supports(feature)
    #else
    #define SUPPORTS(feature) 0
    #endif
    """
    bint supports "SUPPORTS"(const char* feature)
    const char* AVX2 '"avx2"'
    const char* BMI '"bmi"'
    const char* BMI2 '"bmi2"'
    const char* AVX512F '"avx512f"'
    const char* AVX512DQ '"avx512dq"'
    const char* AVX512BW '"avx512bw"'
    const char* AVX512VL '"avx512vl"'


def instruction_sets():
    """The builds of the kernels that can run here, the fastest last."""
    if not (supports(AVX2) and supports(BMI) and supports(BMI2)):
        return ["baseline"]
    if not (supports(AVX512F) and supports(AVX512DQ) and supports(AVX512BW) and supports(AVX512VL)):
        return ["baseline", "avx2"]
    return ["baseline", "avx2", "avx512"]


def openmp_threads():
    """The limit that `OMP_NUM_THREADS` or threadpoolctl has set."""
    return omp_get_max_threads()


def release_threads():
    """End this thread's pool. A forked child would wait forever for threads that it has not got."""
    with nogil:
        omp_pause_resource_all(omp_pause_hard)
