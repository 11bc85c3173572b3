"""Turns kernels into the plain, viper and native builds. docs/builds.md describes the subset.

source -> subset -> program (arithmetic, inline, fold, loops) -> plain | viper | native
native: widen, slots -> llvm (lowering, runtime, bursts, thumb) -> native | xtensa
"""
