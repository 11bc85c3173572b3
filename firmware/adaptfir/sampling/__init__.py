"""The ways in which samples come in: by DMA, by a timer, or over I2S."""
