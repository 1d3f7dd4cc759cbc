//! Finding or unpacking the interpreter that a worker runs on.
