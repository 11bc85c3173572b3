"""Makes rp2040py faster, inside the emulated Pico's own process."""
