"""Tests of the examples, the archive and the wheels."""
