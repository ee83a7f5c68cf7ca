"""Tests of the regression gate, and the recorded results that Ingot must keep giving."""
