# Twin of `reference/sampling.py`. A sample is a flag for each index: 1 if it is drawn.

cdef void fisher_yates(
    u64 key, i64 population, i64 size, uint32_t* deck, uint8_t* drawn
) noexcept nogil:
    cdef i64 place, other
    for place in range(population):
        deck[place] = place
    memset(drawn, 0, population)
    for place in range(size):
        other = place + <i64>(uniform(key, place) * <double>(population - place))
        drawn[deck[other]] = 1
        deck[other] = deck[place]


cdef class Sampler:
    """Draws a fraction of the rows or of the features, anew for each round."""

    cdef Arena arena
    cdef u64 seed, purpose, key
    cdef i64 population, size
    cdef double fraction
    cdef bint takes_all, shuffles, emphasises
    cdef double headroom  # by which the units of the derivatives have grown
    cdef uint8_t* drawn
    cdef const i64* numbers  # of this process's rows among all, if it holds only some
    cdef uint32_t* whole_deck  # then a shuffle needs all the same
    cdef uint8_t* drawn_of_all

    def __init__(self, seed, purpose, i64 population, double fraction, bint shuffles, numbers=None):
        self.arena = Arena()
        self.seed, self.purpose, self.population = seed, purpose, population
        self.fraction, self.shuffles, self.headroom = fraction, shuffles, 1.0
        self.size = sample_size(population, fraction)
        self.takes_all = self.size == population if shuffles else fraction == 1.0
        self.numbers = <i64*>self.arena.keep(numbers)
        if not self.takes_all:
            self.drawn = <uint8_t*>self.arena.take(population if numbers is None else len(numbers))
        if self.numbers and shuffles:
            self.whole_deck = <uint32_t*>self.arena.take(population * sizeof(uint32_t))
            self.drawn_of_all = <uint8_t*>self.arena.take(population)

    cdef int begin(self, i64 round_index, uint32_t* deck) except -1 nogil:
        """Start a round. A shuffle happens here, in `deck`; coins are tossed later, in `finish`."""
        self.key = stream(self.seed, self.purpose, round_index)
        if self.whole_deck:
            fisher_yates(self.key, self.population, self.size, self.whole_deck, self.drawn_of_all)
        elif self.shuffles and not self.takes_all:
            fisher_yates(self.key, self.population, self.size, deck, self.drawn)
        return 0

    cdef void finish(self, i64 begin, i64 end) noexcept nogil:
        """Make the flags of some indices ready."""
        cdef i64 index
        if not self.shuffles:
            self.bernoulli(self.fraction, begin, end)
        elif self.numbers:
            for index in range(begin, end):
                self.drawn[index] = self.drawn_of_all[self.numbers[index]]

    @cython.final
    cdef void bernoulli(self, double fraction, i64 begin, i64 end) noexcept nogil:
        cdef const i64* numbers = self.numbers
        cdef uint8_t* drawn = self.drawn
        cdef u64 key = self.key
        cdef i64 index
        if numbers:
            for index in range(begin, end):
                drawn[index] = uniform(key, numbers[index]) < fraction
        else:
            for index in range(begin, end):
                drawn[index] = uniform(key, index) < fraction

    cdef double emphasis(self, i64 row) noexcept nogil:
        """For how many rows a drawn one stands."""
        return 1.0

    @cython.final
    cdef inline bint includes(self, i64 index) noexcept nogil:
        return self.takes_all or self.drawn[index]
