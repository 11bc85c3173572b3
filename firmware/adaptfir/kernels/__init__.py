"""The hot loops, each written once in a subset of viper. docs/builds.md has the rules."""
