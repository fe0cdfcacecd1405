# The tests of `rnicctl check`.
