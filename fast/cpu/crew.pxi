# Threads. A whole fit is one OpenMP parallel region, in which the calling thread leads and the
# others take the tasks that it posts.
#
# There is no barrier: a job ends when its tasks are done, whoever did them. A thread that has lost
# its core to another program therefore holds nobody up, unless it is in the middle of a task.

cdef extern from "<sched.h>" nogil:
    int sched_yield()

ctypedef void (*Task)(void* owner, int task, int worker) noexcept nogil

cdef double SIGNAL_SECONDS = 0.05  # between looks for Ctrl-C
cdef double LEADER_SPIN_SECONDS = 5e-4
cdef double HELPER_SPIN_SECONDS = 2e-5
cdef double HELPER_AWAKE_SECONDS = 3e-3


cdef enum Merging:
    SUMS
    MAXIMA


cdef struct Queue:
    # One thread's share of a job. Each has a cache line to itself.
    i64 remaining
    i64 end
    i64 padding[6]


cdef inline void wait_a_moment(double since, double spin_seconds) noexcept nogil:
    """Spin at first, then offer the core to others, and at last sleep."""
    cdef double waited = omp_get_wtime() - since
    if waited < spin_seconds:
        spin_pause()
    elif waited < HELPER_AWAKE_SECONDS:
        sched_yield()
    else:
        usleep(50)


@cython.final
cdef class Crew:
    """Runs jobs of independent tasks. Outside `lead`, the calling thread does them all."""

    cdef readonly int size
    cdef readonly object peers
    cdef readonly bint is_shared  # whether other processes hold rows too
    cdef Arena arena
    cdef Queue* queues
    cdef i64* unfinished
    cdef Task task
    cdef void* owner
    cdef i64 cancelled, dismissed
    cdef double last_look
    cdef object errand, result, function, error

    def __init__(self, int size, peers=ALONE):
        self.size, self.peers, self.is_shared = size, peers, peers.size > 1
        self.arena = Arena()
        self.queues = <Queue*>self.arena.zeros(size * sizeof(Queue))
        self.unfinished = <i64*>self.arena.zeros(CACHE_LINE)
        self.last_look = omp_get_wtime()

    def lead(self, errand):
        """Call `errand` on this thread while the others stand by, and return its result."""
        if self.size == 1:
            return errand()
        self.errand, self.dismissed = errand, False
        with nogil, parallel(num_threads=self.size):
            self.take_post(threadid())
        result, self.errand, self.result = self.result, None, None
        self.raise_error()
        return result

    def each(self, function, int n_tasks):
        """Call `function(task)` for every task. It runs in parallel where it releases the GIL."""
        self.function = function
        try:
            with nogil:
                self.run(<Task>Crew.call_function, <void*>self, n_tasks)
        finally:
            self.function = None
        self.raise_error()

    def stop_if_cancelled(self):
        """Let a long task of `each` end early. The job then raises the error that cancelled it."""
        if self.cancelled:
            raise RuntimeError("the job was cancelled")

    cdef inline int merge(self, void* words, i64 n, Merging how) except -1 nogil:
        """Make integers that were learnt from this process's rows those of all rows."""
        if self.is_shared:
            with gil:
                own = array_at(words, n, np.int64)
                own[:] = self.peers.merge(own.copy(), np.add if how == SUMS else np.maximum)
        return 0

    cdef int run(self, Task task, void* owner, int n_tasks) except -1 nogil:
        """Do a job. Each thread starts on its own run of tasks, whose data it may have cached."""
        cdef int worker
        cdef double since
        self.task, self.owner, self.cancelled = task, owner, False
        atomic_write(self.unfinished, n_tasks)
        for worker in range(self.size):
            self.queues[worker].end = ceil_divide(<i64>n_tasks * (worker + 1), self.size)
            atomic_write(
                &self.queues[worker].remaining,
                self.queues[worker].end - ceil_divide(<i64>n_tasks * worker, self.size),
            )
        self.work(0)
        since = omp_get_wtime()
        while atomic_read(self.unfinished):
            wait_a_moment(since, LEADER_SPIN_SECONDS)
            self.watch()
        if self.cancelled:
            with gil:
                self.raise_error()
        return 0

    cdef bint work(self, int worker) noexcept nogil:
        """Take tasks from one's own queue and then from the others'. Say whether there were any."""
        cdef int step
        cdef i64 remaining
        cdef Queue* queue
        cdef bint worked = False
        for step in range(self.size):
            queue = &self.queues[(worker + step) % self.size]
            while (remaining := atomic_read(&queue.remaining)) > 0:
                # The job cannot end while a claimed task is open, so its fields are safe to read.
                if atomic_replace(&queue.remaining, remaining, remaining - 1):
                    if not atomic_read(&self.cancelled):
                        self.task(self.owner, queue.end - remaining, worker)
                    atomic_decrement(self.unfinished)
                    worked = True
                    if worker == 0:
                        self.watch()
        return worked

    cdef void take_post(self, int worker) noexcept nogil:
        cdef double idle_since = omp_get_wtime()
        if worker == 0:
            self.do_errand()
            atomic_write(&self.dismissed, True)
        while not atomic_read(&self.dismissed):
            if self.work(worker):
                idle_since = omp_get_wtime()
            else:
                wait_a_moment(idle_since, HELPER_SPIN_SECONDS)

    cdef void do_errand(self) noexcept with gil:
        try:
            self.result = self.errand()
        except BaseException as error:
            self.error = error

    cdef void call_function(self, int task, int worker) noexcept with gil:
        try:
            self.function(task)
        except BaseException as error:
            self.cancel(error)

    cdef inline void watch(self) noexcept nogil:
        if omp_get_wtime() - self.last_look > SIGNAL_SECONDS:
            self.look_for_signals()

    cdef void look_for_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.cancel(error)
        self.last_look = omp_get_wtime()

    cdef void cancel(self, error) noexcept:
        if self.error is None:
            self.error = error
        atomic_write(&self.cancelled, True)

    cdef int raise_error(self) except -1:
        error, self.error = self.error, None
        if error is not None:
            try:
                raise error
            finally:
                error = None  # the traceback would otherwise keep the fit's memory in a cycle
        return 0


cdef enum:
    SHARD_ROWS = 32768  # a shard's scores, row numbers and one column's codes fit the L2 cache
    LEAST_SHARD_ROWS = 2048
    MOST_SHARDS_A_THREAD = 64  # every node of a tree records a span for each shard


cdef int count_shards(i64 n_rows, int n_threads) noexcept nogil:
    """Into how many runs of consecutive rows a pass over the rows is divided."""
    cdef i64 each = min(ceil_divide(n_rows, <i64>SHARD_ROWS * n_threads), MOST_SHARDS_A_THREAD)
    return max(1, min(each * n_threads, n_rows // LEAST_SHARD_ROWS))
