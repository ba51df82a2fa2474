"""A small database from each release, which every later version must open whole.

`python -m tests.formats` writes this version's. Never write a released version's again.
"""
