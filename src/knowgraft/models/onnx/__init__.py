"""Encoders on ONNX Runtime. Converting one needs torch, and running it does not."""
