/* Twin of `reference/sampling.py`: a flag for each row that this round's tree does not see. */

KERNEL(256) bernoulli(u64 key, double fraction, i64 n_rows, u8* left_out) {
    i64 row = thread_number();
    if (row < n_rows) left_out[row] = !(uniform(key, row) < fraction);
}

/* `fisher_yates` swaps one card after another, but its outcome can be traced backwards, for all
 * places at once. A place holds what its last swap brought from an earlier place; that place held
 * what its own last swap brought, and so on to a place that still had its first card.
 *
 * This notes each place's last swap, counted from 1, in an array of zeros. */
KERNEL(256) note_swaps(u64 key, i64 size, i64 n_rows, int* last_swap) {
    i64 place = thread_number();
    if (place >= size) return;
    i64 other = place + (i64)(uniform(key, place) * to_float(n_rows - place));
    if (other != place) atomicMax(&last_swap[other], (int)place + 1);
}

/* The cards that end behind the first `size` places are the rows left out. */
KERNEL(256) trace_swaps(i64 size, i64 n_rows, const int* last_swap, u8* left_out) {
    i64 place = size + thread_number();
    if (place >= n_rows) return;
    while (last_swap[place]) place = last_swap[place] - 1;
    left_out[place] = 1;
}
