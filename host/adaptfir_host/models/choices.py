"""Where the commands need one filter rather than another."""

DEFAULT_FILTER = "amfa"  # of `run`, when a user shapes the filter in part
CHOSEN_FROM = ("nlms", "amfa", "echo")  # by `run`, when the user leaves it open
QUICKEST_LEARNER = "nlms"  # it shows `tune` how long a path is, and suits any length
DEMO_FILTERS = ("sign-sign", "amfa")
FILTER_HELP = (
    "echo, amfa, nlms, lms, sign-sign, sign-error, sign-data, sign-error-nlms or sign-data-nlms."
)
TAPS_HELP = "The filter's length; with --filter or --set, 16, or 2048 for echo."
