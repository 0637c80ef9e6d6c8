# Twin of `pack_nodes` in `reference/model_file.py`.

from bonsai.reference import limits

cdef enum:
    NO_INTEGER = -2  # which no field may hold


cdef inline double plain_float(value) noexcept:
    return <double>value if type(value) is float else NAN


cdef inline i64 plain_integer(value, i64 greatest) except? -3:
    cdef i64 whole = <i64>value if type(value) is int else NO_INTEGER
    return whole if -1 <= whole <= greatest else NO_INTEGER


def pack_nodes(by_field, i64 n_columns):
    """The packed nodes, or None if the reference has to judge them. The lists are equally long."""
    cdef list thresholds, gains, values, hessians, covers, features, lefts, rights, sets, sides
    if any([type(one) is not list for one in by_field]):
        return None
    thresholds, gains, values, hessians, covers, features, lefts, rights, sets, sides = by_field
    cdef i64 n = len(thresholds), index
    cdef double greatest_value = limits.LEAF
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, n * sizeof(Node))
    cdef Node* nodes = <Node*>memset(PyBytes_AS_STRING(packed), 0, n * sizeof(Node))
    cdef Node* node
    for index in range(n):
        node, side = &nodes[index], sides[index]
        node.threshold, node.gain = plain_float(thresholds[index]), plain_float(gains[index])
        node.value, node.hessian = plain_float(values[index]), plain_float(hessians[index])
        node.missing_left = side is True
        try:
            node.cover = plain_integer(covers[index], 1LL << 62)
            node.feature = plain_integer(features[index], n_columns - 1)
            node.left, node.right = plain_integer(lefts[index], n), plain_integer(rights[index], n)
            node.category_set = plain_integer(sets[index], n)
        except OverflowError:
            return None
        if not (
            node.threshold == node.threshold
            and magnitude(node.gain) <= 1e308
            and magnitude(node.hessian) <= 1e308
            and magnitude(node.value) <= greatest_value
            and node.cover >= 0
            and min(node.feature, node.category_set) != NO_INTEGER
            and (side is True or side is False)
        ):
            return None
    return packed if end_of_subtree(nodes, n, 0, limits.DEPTH) == n else None


cdef i64 end_of_subtree(const Node* nodes, i64 n, i64 root, int room) noexcept nogil:
    """The index after a subtree in preorder. −1 if it is none, or has more levels than `room`."""
    if not 0 <= root < n:
        return -1
    cdef const Node* node = &nodes[root]
    if node.feature < 0:
        return root + 1 if node.left == node.right == -1 else -1
    if room == 0 or node.left != root + 1:
        return -1
    if node.right != end_of_subtree(nodes, n, node.left, room - 1):
        return -1
    return end_of_subtree(nodes, n, node.right, room - 1)
