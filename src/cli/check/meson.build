# The command `rnicctl check`.
