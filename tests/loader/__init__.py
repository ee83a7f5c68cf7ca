"""Single ONNX operators through run-model, against ONNX Runtime."""
