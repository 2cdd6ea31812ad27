"""The embedded model: choosing a GGUF file, downloading it and serving it on loopback."""
