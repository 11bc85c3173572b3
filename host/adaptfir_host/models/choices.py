"""Where the commands need one filter rather than another."""

DEFAULT_FILTER, DEFAULT_TAPS = "amfa", 16  # of `run`, when a user shapes the filter in part
CHOSEN_FROM = ("nlms", "amfa")  # by `run`, when the user leaves it open
QUICKEST_LEARNER = "nlms"  # it shows `tune` how long a path is, and suits any length
DEMO_FILTERS = ("sign-sign", "amfa")
FILTER_HELP = (
    "amfa, nlms, lms, sign-sign, sign-error, sign-data, sign-error-nlms or sign-data-nlms."
)
