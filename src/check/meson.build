# `rnicctl check`: the library that it loads into programs, and the reader of what they find.
