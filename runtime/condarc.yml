# How relock.py solves for CPython.
channels: [conda-forge]
# Some builds of SQLite link ICU, a 15 MB package that would take the archive past its limit.
pinned_packages: ["icu<0"]
