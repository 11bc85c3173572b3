"""Turns the one kernel source into the viper, native and plain builds."""
