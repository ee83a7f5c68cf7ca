"""End-to-end tests, which reach Ingot only through run-model."""
