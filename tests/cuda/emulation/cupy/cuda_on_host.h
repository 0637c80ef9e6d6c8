/* Enough of CUDA to run the kernels on one host thread.
 *
 * Each GPU thread is a fibre that runs until it must wait for its block or its warp. Blocks, and
 * the fibres between two waits, run in a shuffled order, and an atomic operation may give way to
 * other fibres. Shared memory starts each block as garbage. So a kernel that lacks a barrier, or
 * counts on an order, gives wrong results here too. Threads that wait at different places, or for
 * a lane that has returned, end the launch with an error.
 */
#undef _FORTIFY_SOURCE /* its longjmp refuses to change stacks */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("shared_memory")))

struct Index { unsigned x; };
static Index threadIdx, blockIdx, blockDim, gridDim;
extern char __start_shared_memory[], __stop_shared_memory[];

namespace host {

constexpr int MOST_THREADS = 1024, LANES = 32, STACK_BYTES = 1 << 16, GARBAGE = 0xA5;
constexpr int MOST_DYNAMIC_BYTES = 65536;

/* Where the threads of a warp, or of the block, wait for each other. */
struct Meeting {
    int n_waiting, line, n_held;
    unsigned long long offers[2][LANES]; /* consecutive meetings take turns */
};

static jmp_buf launcher, fibres[MOST_THREADS];
static int ready[MOST_THREADS], n_ready, n_alive;
static Meeting warps[MOST_THREADS / LANES], block;
static const char* fault;
static void (*body)(void**);
static void** arguments;
static unsigned long long state;
alignas(16) static unsigned long long dynamic_memory[MOST_DYNAMIC_BYTES / 8];

static unsigned random_below(unsigned n) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 32) * n >> 32;
}

[[noreturn]] static void fail(const char* cause) {
    fault = cause;
    _longjmp(launcher, 1);
}

/* Go on with any fibre that is ready, or back to the launcher if none is. */
[[noreturn]] static void run_another() {
    if (n_ready == 0) _longjmp(launcher, 1);
    int pick = random_below(n_ready);
    threadIdx.x = ready[pick];
    ready[pick] = ready[--n_ready];
    _longjmp(fibres[threadIdx.x], 1);
}

__attribute__((noinline)) static void pause() {
    if (!_setjmp(fibres[threadIdx.x])) run_another();
}

static void meet(Meeting& meeting, int first, int size, int line) {
    if (meeting.n_waiting && meeting.line != line) fail("threads wait at different places");
    meeting.line = line;
    if (++meeting.n_waiting == size) {
        meeting.n_waiting = 0, meeting.n_held++;
        for (int thread = first; thread < first + size; thread++) ready[n_ready++] = thread;
    }
    pause();
}

/* What each lane of the warp offers. */
template <class T> static const unsigned long long* exchange(unsigned mask, T offer, int line) {
    if (mask != 0xFFFFFFFF) fail("only whole warps are emulated");
    Meeting& warp = warps[threadIdx.x / LANES];
    unsigned long long* offers = warp.offers[warp.n_held % 2];
    offers[threadIdx.x % LANES] = (unsigned long long)offer;
    meet(warp, threadIdx.x / LANES * LANES, LANES, line);
    return offers;
}

template <class T> static T atomically(T* place, T (*combine)(T, T), T value) {
    if (random_below(16) == 0) ready[n_ready++] = threadIdx.x, pause();
    T before = *place;
    *place = combine(before, value);
    return before;
}

static void fibre() {
    if (!_setjmp(fibres[threadIdx.x])) _longjmp(launcher, 1);
    for (;;) {
        body(arguments);
        n_alive--;
        pause();
    }
}

__attribute__((noinline)) static void start_fibre(int thread, char* stack) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack, context.uc_stack.ss_size = STACK_BYTES,
    context.uc_link = nullptr;
    makecontext(&context, fibre, 0);
    threadIdx.x = thread;
    if (!_setjmp(launcher)) setcontext(&context);
}

__attribute__((noinline)) static void run_block(int shared_bytes) {
    memset(__start_shared_memory, GARBAGE, __stop_shared_memory - __start_shared_memory);
    memset(dynamic_memory, GARBAGE, shared_bytes);
    for (n_ready = 0; n_ready < (int)blockDim.x; n_ready++) ready[n_ready] = n_ready;
    n_alive = n_ready;
    if (!_setjmp(launcher)) run_another();
    if (n_alive && !fault) fault = "threads wait for others that have returned, or wait elsewhere";
}

/* Returns what went wrong, or null. */
static const char* launch(void (*kernel)(void**), void** values, unsigned n_blocks,
                          unsigned n_threads, int shared_bytes, unsigned long long seed) {
    static char* stacks = (char*)malloc(MOST_THREADS * (STACK_BYTES + 64));
    static bool are_fresh;
    if (!are_fresh) { /* the odd spacing keeps the stacks apart in the cache */
        for (int t = 0; t < MOST_THREADS; t++) start_fibre(t, stacks + t * (STACK_BYTES + 64));
        memset(warps, 0, sizeof warps), block = {};
    }
    body = kernel, arguments = values, state = seed, fault = nullptr;
    gridDim.x = n_blocks, blockDim.x = n_threads;
    char* beyond = (char*)dynamic_memory + shared_bytes;
    int n_beyond = shared_bytes ? MOST_DYNAMIC_BYTES - shared_bytes : 8;
    memset(beyond, GARBAGE, n_beyond);

    unsigned* order = (unsigned*)malloc(n_blocks * sizeof(unsigned));
    for (unsigned i = 0; i < n_blocks; i++)
        order[i] = i, std::swap(order[i], order[random_below(i + 1)]);
    for (unsigned i = 0; i < n_blocks && !fault; i++)
        blockIdx.x = order[i], run_block(shared_bytes);
    free(order);

    for (int i = 0; i < n_beyond; i++)
        if (beyond[i] != (char)GARBAGE) fault = "a write past the dynamic shared memory";
    are_fresh = !fault;
    return fault;
}

template <class T> static T load(void* place) {
    T value;
    memcpy(&value, place, sizeof value);
    return value;
}

template <class... A, size_t... I>
static void call(void (*kernel)(A...), void** values, std::index_sequence<I...>) {
    kernel(load<A>(values[I])...);
}

template <class... A> static void call(void (*kernel)(A...), void** values) {
    call(kernel, values, std::index_sequence_for<A...>{});
}

/* The sizes of a kernel's parameters, and then 0. */
template <class... A> static const int* sizes_of(void (*)(A...)) {
    static const int sizes[] = {(int)sizeof(A)..., 0};
    return sizes;
}

}  // namespace host

#define EXPORT(kernel)                                                                          \
    extern "C" const int* sizes_of_##kernel() { return host::sizes_of(kernel); }                \
    extern "C" const char* launch_##kernel(void** values, unsigned n_blocks, unsigned n_threads, \
                                           int shared_bytes, unsigned long long seed) {         \
        auto body = [](void** values) { host::call(kernel, values); };                          \
        return host::launch(body, values, n_blocks, n_threads, shared_bytes, seed);             \
    }

static void __syncthreads(int line = __builtin_LINE()) {
    host::meet(host::block, 0, blockDim.x, line);
}

template <class T> static T __shfl_sync(unsigned mask, T x, int lane, int line = __builtin_LINE()) {
    return (T)host::exchange(mask, x, line)[lane];
}

template <class T>
static T __shfl_xor_sync(unsigned mask, T x, int gap, int line = __builtin_LINE()) {
    return __shfl_sync(mask, x, threadIdx.x % host::LANES ^ gap, line);
}

static unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    const unsigned long long* votes = host::exchange(mask, vote != 0, line);
    unsigned ballot = 0;
    for (int lane = 0; lane < host::LANES; lane++) ballot |= (unsigned)votes[lane] << lane;
    return ballot;
}

static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

#define ATOMIC(name, T, result)                                                         \
    static T name(T* place, T value) {                                                  \
        return host::atomically<T>(place, [](T a, T b) -> T { return result; }, value); \
    }
#define ATOMICS(T)              \
    ATOMIC(atomicAdd, T, a + b) \
    ATOMIC(atomicMax, T, a > b ? a : b) ATOMIC(atomicMin, T, a < b ? a : b)
ATOMICS(int) ATOMICS(unsigned) ATOMICS(unsigned long long)
